"""What a board is made of, in our own terms. The generator turns these into Grafana's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

# Grafana takes any string as a unit, and shows one that it does not know as a suffix.
Unit = Literal["short", "s", "bytes", "ops", "percentunit", "bool_yes_no"]


@dataclass(frozen=True)
class Graph:
    title: str
    description: str
    unit: Unit
    queries: Mapping[str, str]
    """By legend."""
    leads_to: str | None = None
    """The board that shows the causes."""


@dataclass(frozen=True)
class Stat:
    title: str
    description: str
    unit: Unit
    query: str
    red_from: float | None = None
    red_below: float | None = None
    leads_to: str | None = None


@dataclass(frozen=True)
class Column:
    title: str
    unit: Unit
    query: str


@dataclass(frozen=True)
class Table:
    """A row for each set of labels, sorted by the first column."""

    title: str
    description: str
    columns: Sequence[Column]
    leads_to: str | None = None
    width: int = 24


Panel = Graph | Stat | Table


@dataclass(frozen=True)
class Variable:
    name: str
    label: str
    series: str
    """Where the label's values come from."""


@dataclass(frozen=True)
class Board:
    name: str
    title: str
    description: str
    variables: Sequence[Variable]
    panels: Sequence[Panel]


def uid(board: str) -> str:
    return f"temporal-ops-{board}"
