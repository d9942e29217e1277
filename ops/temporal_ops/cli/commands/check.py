"""`check`."""

import typer

from temporal_ops.cli import options, output

app = typer.Typer()


@app.command()
def check(file: options.SpecFile = options.DEFAULT_SPEC, json: options.Json = False) -> None:
    """Validate a spec offline."""
    from temporal_ops.flows.check import load_spec

    spec = load_spec(file)
    if json:
        output.print_json(spec)
    else:
        output.say(f"{file} is valid.")
