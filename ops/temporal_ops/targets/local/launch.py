"""Becomes the service that `services/NAME.json` describes. Supervisor runs a copy of this file in the cluster folder.

The service inherits a lock on `run/NAME.lock`, so "is it running?" has an answer that no crash can leave stale.
Only the standard library may be imported here.
"""

import fcntl
import json
import os
import sys
from pathlib import Path


def launch(name: str) -> None:
    lock = os.open(f"run/{name}.lock", os.O_RDWR | os.O_CREAT, 0o600)
    fcntl.flock(lock, fcntl.LOCK_EX)
    os.set_inheritable(lock, True)
    service = json.loads(Path(f"services/{name}.json").read_bytes())
    os.pwrite(lock, f"{os.getpid()} {service['digest']}".ljust(100).encode(), 0)
    os.chdir(service["cwd"])
    if service["user"]:
        user, group = service["user"]
        os.setgroups([])
        os.setgid(group)
        os.setuid(user)
    os.execve(service["argv"][0], service["argv"], service["env"])


if __name__ == "__main__":
    launch(sys.argv[1])
