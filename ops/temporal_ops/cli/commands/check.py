"""`check`."""

from pathlib import Path
from typing import Annotated

import typer

from temporal_ops import terminal
from temporal_ops.cli import options, output
from temporal_ops.errors import Refused

app = typer.Typer()


@app.command()
def check(
    file: options.OptionalSpecFile = None,
    dynamic_config: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Check a file in Temporal's own format instead of a spec.")
    ] = None,
    server_version: Annotated[str | None, typer.Option(metavar="1.X.Y", help="The release that reads it.")] = None,
    json: options.Json = False,
) -> None:
    """Validate a spec, or a bare dynamic config, offline."""
    from temporal_ops.core.spec_check import spec_warnings
    from temporal_ops.flows.check import check_dynamic_config, load_spec

    result: object
    if dynamic_config and server_version and not file:
        warnings = check_dynamic_config(dynamic_config, server_version)
        result, verdict = {"valid": True}, f"{dynamic_config} is valid for Temporal {server_version}."
    elif dynamic_config or server_version:
        raise Refused("--dynamic-config and --server-version go together, and without -f")
    else:
        file = file or options.DEFAULT_SPEC
        result = load_spec(file)
        warnings, verdict = list(spec_warnings(result)), f"{file} is valid."
    for warning in warnings:
        terminal.note(f"warning: {warning}")
    if json:
        output.print_json(result)
    else:
        output.say(verdict)
