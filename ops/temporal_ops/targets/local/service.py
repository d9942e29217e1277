"""The description of one supervised process."""

import hashlib
import json
import os
import pwd
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path


def unprivileged_user() -> tuple[int, int] | None:
    """Under root, the user and group for programs that refuse to run as root."""
    if os.geteuid() != 0:
        return None
    nobody = pwd.getpwnam("nobody")
    return nobody.pw_uid, nobody.pw_gid


@dataclass(frozen=True)
class Service:
    """Building one does no work, so that `plan` can compare it with what runs. Paths are from the cluster folder."""

    name: str
    argv: tuple[str | Path, ...]
    env: Mapping[str, str] = field(default_factory=dict)
    secret_env: Mapping[str, str] = field(default_factory=dict, repr=False)
    files: Mapping[str, str] = field(default_factory=dict)
    """Config files, by path. A change restarts the service."""
    ports: tuple[int, ...] = ()
    awaited: bool = False
    """Starting it returns only once its ports accept connections."""
    cwd: str = "."
    unprivileged: bool = False
    stop_signal: str = "TERM"
    stop_seconds: int = 10
    fetch: Callable[[], object] = lambda: None
    """Gets the program. Called before anything is touched."""

    def description(self) -> dict[str, object]:
        """What launch.py needs, less the secrets."""
        return {
            "argv": [str(part) for part in self.argv],
            "env": {"PATH": os.defpath, **self.env},
            "cwd": self.cwd,
            "ports": self.ports,
            "user": unprivileged_user() if self.unprivileged else None,
        }

    @property
    def digest(self) -> str:
        content = json.dumps([self.description(), self.secret_env, self.files], sort_keys=True)
        return hashlib.sha256(content.encode()).hexdigest()

    def launch_file(self) -> str:
        env = {"PATH": os.defpath, **self.env, **self.secret_env}
        return json.dumps({**self.description(), "env": env, "digest": self.digest}, indent=2)
