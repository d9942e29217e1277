"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

DEFAULT_SPEC = Path("cluster.yaml")

SpecFile = Annotated[Path, typer.Option("--file", "-f", help="The spec.")]
OptionalSpecFile = Annotated[
    Path | None, typer.Option("--file", "-f", help="The spec. Default: cluster.yaml, if there is one.")
]
Address = Annotated[
    str | None,
    typer.Option("--address", metavar="HOST:PORT", help="Any cluster's frontend. TLS and keys come from TEMPORAL_*."),
]
Profile = Annotated[str | None, typer.Option("--profile", help="A profile in Temporal's client config file.")]
Json = Annotated[bool, typer.Option("--json", help="Print stable JSON.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Answer yes to every question.")]
