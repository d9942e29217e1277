"""A sealed box for a rig's daemons, from pytest. box.sh does the sealing."""

import ctypes
import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from temporal_ops.adapters import command
from temporal_ops.adapters.cache import cache_root

SCRIPT = Path(__file__).with_name("box.sh")


def unavailable(reason):
    """A rig that cannot start must not pass unseen in CI. Elsewhere it is a skip that says why."""
    if os.environ.get("CI") == "true":
        pytest.fail(f"the rig cannot start: {reason}", pytrace=False)
    pytest.skip(f"the rig cannot start: {reason}")


def require(**packages):
    """Check for root and for programs, given as program=its Debian package, with _ for a - in the program's name."""
    if os.geteuid():
        unavailable("it needs root")
    missing = {package for program, package in packages.items() if not shutil.which(program.replace("_", "-"))}
    if missing:
        unavailable(f"install the Debian packages {' '.join(sorted(missing))}")


def _enter_namespace(file):
    # os.setns needs Python 3.12.
    if ctypes.CDLL(None, use_errno=True).setns(file.fileno(), 0):
        raise OSError(ctypes.get_errno(), f"cannot enter {file.name}")


class Box:
    def __init__(self, folder):
        self.folder = folder
        self.name = folder.name

    def command(self, *arguments):
        """The command line that runs `arguments` in the box."""
        return ["bash", str(SCRIPT), "enter", str(self.folder), *map(str, arguments)]

    def run(self, *arguments, **options):
        """As `command.run`: returns the output, and raises CommandFailed."""
        return command.run(self.command(*arguments), name=Path(arguments[0]).name, **options)

    def shell(self, script, **options):
        return self.run("bash", "-euo", "pipefail", "-c", script, **options)

    def spawn(self, log_name, *arguments, env=None, cwd=None):
        """Start a daemon, which ends with the box. Its output goes to LOG_NAME.log in the box's folder."""
        with (self.folder / f"{log_name}.log").open("ab") as log:
            return subprocess.Popen(
                self.command(*arguments),
                env={**os.environ, **(env or {})},
                cwd=cwd or self.folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    @contextmanager
    def network(self):
        """Put this thread in the box's network. Threads and processes that it starts meanwhile stay there.

        Temporal's SDK connects from threads of its own: give it a new `temporalio.runtime.Runtime`, made in here.
        """
        inside = Path("/proc", (self.folder / "pid").read_text().strip(), "ns/net")
        with Path("/proc/thread-self/ns/net").open() as ours, inside.open() as theirs:
            _enter_namespace(theirs)
            try:
                yield
            finally:
                _enter_namespace(ours)


@contextmanager
def sealed_box(purpose):
    """A new box. Leaving the context ends every process and mount in it and removes its folder."""
    require(tini="tini", ip="iproute2", unshare="util-linux", nsenter="util-linux")
    cache_root().mkdir(parents=True, exist_ok=True)
    # Short, because sockets live in it; and the name is also a host name, so it has no underscore.
    folder = Path(tempfile.gettempdir(), f"{purpose}-{os.urandom(3).hex()}")
    folder.mkdir(mode=0o755)
    log = folder / "box.log"
    try:
        with (
            log.open("wb") as errors,
            subprocess.Popen(
                ["bash", SCRIPT, "hold", folder],
                env={**os.environ, "BOX_CACHE": str(cache_root())},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                start_new_session=True,
            ) as holder,
        ):
            if not holder.stdout.readline():
                unavailable(f"it needs namespaces, overlayfs and hybrid cgroups v1\n{log.read_text()}")
            yield Box(folder)
    finally:
        command.run(["rm", "-rf", "--one-file-system", folder])
