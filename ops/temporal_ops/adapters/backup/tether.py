"""Child processes that end with us, even when we are killed."""

import os
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from temporal_ops.adapters.command import CommandFailed

Owner = tuple[int, int] | None
"""The user and group that PostgreSQL's files belong to, where they are not our own."""

# The watcher signals the program when our end of the pipe closes with nothing written.
_WATCHED = 'exec 3<&0; (read -r _ <&3 || kill -"$0" $$) >/dev/null 2>&1 & exec "$@" </dev/null 3<&-'


def as_owner(owner: Owner) -> dict[str, Any]:
    """Keyword arguments for `subprocess`."""
    return {"user": owner[0], "group": owner[1], "extra_groups": []} if owner else {}


@contextmanager
def tethered(
    arguments: Sequence[str | Path], *, cwd: Path, env: Mapping[str, str], log: Path, stop: str, owner: Owner = None
) -> Iterator[subprocess.Popen[bytes]]:
    """On leaving, a program that still runs gets the signal named `stop`, and is waited for."""
    with log.open("ab") as output:
        process = subprocess.Popen(
            ["/bin/sh", "-c", _WATCHED, stop, *arguments],
            cwd=cwd,
            env=env,
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            start_new_session=True,
            **as_owner(owner),
        )
    try:
        yield process
    finally:
        process.communicate(None if process.poll() is None else b"\n")


def run_tethered(arguments: Sequence[str | Path], *, cwd: Path, env: Mapping[str, str]) -> None:
    """Runs a program to its end. `env` adds to our own."""
    with tempfile.TemporaryDirectory(prefix="temporal-ops-run-") as scratch:
        log, environment = Path(scratch) / "log", {**os.environ, **env, "TMPDIR": scratch}
        with tethered(arguments, cwd=cwd, env=environment, log=log, stop="TERM") as process:
            code = process.wait()
        if code:
            raise CommandFailed(Path(arguments[0]).name, code, log.read_text("utf-8", "replace"))
