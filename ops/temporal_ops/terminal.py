"""Progress on standard error, and users' text made safe to print."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext


def printable(text: str) -> str:
    """Spell out control characters, so that a name cannot move the cursor or start a line."""
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)


def printable_lines(text: str) -> str:
    return "\n".join(printable(line.expandtabs()) for line in text.split("\n"))


def note(text: str) -> None:
    print(printable_lines(text), file=sys.stderr, flush=True)


@contextmanager
def working(what: str) -> Iterator[None]:
    """Announce long work, show a clock on a terminal while it runs, and say how long it took."""
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TimeElapsedColumn

    note(f"{what} ...")
    began = time.monotonic()
    clock = Progress(SpinnerColumn(), TimeElapsedColumn(), console=Console(stderr=True), transient=True)
    clock.add_task("", total=None)
    with clock if sys.stderr.isatty() else nullcontext():
        yield
    if (took := time.monotonic() - began) >= 5:
        note(f"  took {took:.0f} s")
