"""Runs other programs. Secrets go in `env` or `stdin`, never in arguments."""

import os
import subprocess
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from temporal_ops.errors import OpsError, Refused

_LINES_SHOWN = 15


class CommandFailed(OpsError):
    def __init__(self, program: str, code: int, output: str) -> None:
        self.code, self.output = code, output
        super().__init__(f"{program} failed with exit code {code}:\n{last_lines(output)}")


def last_lines(output: str) -> str:
    return "\n".join(f"  {line[:500]}" for line in output.strip().splitlines()[-_LINES_SHOWN:])


def run(
    arguments: Sequence[str | Path],
    *,
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
    stdin: str = "",
    secrets: Iterable[str] = (),
    name: str | None = None,
) -> str:
    """Return what the program printed. `env` adds to our own; `secrets` are masked in a failure's output."""
    name = name or Path(arguments[0]).name
    try:
        done = subprocess.run(
            arguments,
            env={**os.environ, **(env or {})},
            cwd=cwd,
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )
    except OSError as error:
        raise Refused(f"cannot run {arguments[0]}: {error.strerror}") from None
    if done.returncode:
        output = done.stdout + done.stderr
        for secret in secrets:
            output = output.replace(secret, "***")
        raise CommandFailed(name, done.returncode, output)
    return done.stdout
