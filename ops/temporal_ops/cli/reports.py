"""Shows the report of a set of checks, and ends the command with its verdict."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from temporal_ops.cli import output
from temporal_ops.errors import Refused

if TYPE_CHECKING:
    from temporal_ops.core.report import Report

JunitFile = Annotated[
    Path | None, typer.Option("--junit", metavar="FILE", dir_okay=False, help="Also write the results as JUnit XML.")
]


def prepare(junit_file: Path | None) -> None:
    """Find out before the checks run that the file cannot be written, and leave no earlier verdict in it."""
    if junit_file:
        try:
            junit_file.parent.mkdir(parents=True, exist_ok=True)
            junit_file.write_text("")
        except OSError as error:
            raise Refused(f"cannot write {junit_file}: {error.strerror}") from None


def conclude(report: "Report", as_json: bool, junit_file: Path | None) -> None:
    from temporal_ops.core.report import junit

    if as_json:
        output.print_json(report.as_json())
    else:
        output.say(report.table())
    if junit_file:
        junit_file.write_text(junit(report), encoding="utf-8")
    if not report.ok:
        raise typer.Exit(1)
