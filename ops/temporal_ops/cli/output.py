"""Results on standard output, and questions."""

import json
import sys
from collections.abc import Iterable, Sequence

import typer

from temporal_ops import terminal
from temporal_ops.errors import Refused


def say(text: str) -> None:
    print(terminal.printable_lines(text), flush=True)


def print_json(value: object) -> None:
    """Dataclasses, models, paths and times are all welcome."""
    from pydantic_core import to_jsonable_python

    print(json.dumps(to_jsonable_python(value, timedelta_mode="float"), indent=2), flush=True)


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    table = Table(*(Column(heading, overflow="fold") for heading in headings), box=None, pad_edge=False)
    for row in rows:
        table.add_row(*(Text(terminal.printable(str(cell))) for cell in row))
    # In a pipe, a row stays on one line.
    Console(width=None if sys.stdout.isatty() else 10_000).print(table)


def confirm(question: str, yes: bool) -> None:
    if yes:
        return
    if not sys.stdin.isatty():
        raise Refused(f"{question} There is no terminal to ask; pass --yes to agree")
    if not typer.confirm(terminal.printable(question), err=True):
        raise Refused("nothing was changed")
