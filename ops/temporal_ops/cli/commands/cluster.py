"""`init`, `render`, `status`, `env` and `down`."""

from pathlib import Path
from typing import Annotated

import typer

from temporal_ops.cli import options, output

app = typer.Typer()


@app.command()
def init(
    file: options.SpecFile = options.DEFAULT_SPEC,
    name: Annotated[str, typer.Option(help="The cluster's name.")] = "dev",
    port: Annotated[int, typer.Option(help="The frontend's port.")] = 7233,
) -> None:
    """Write a commented spec for a local cluster."""
    from temporal_ops.flows.lifecycle import write_starter

    write_starter(file, name, port)
    output.say(f"Wrote {file}. Start the cluster with `temporal-ops apply`.")


@app.command()
def render(
    out: Annotated[Path, typer.Option(help="The folder to write to.")], file: options.SpecFile = options.DEFAULT_SPEC
) -> None:
    """Write the target's native input, for GitOps."""
    from temporal_ops.flows import lifecycle
    from temporal_ops.flows.check import load_spec

    for written in lifecycle.render(load_spec(file), out):
        output.say(str(written))


@app.command()
def status(file: options.SpecFile = options.DEFAULT_SPEC, json: options.Json = False) -> None:
    """Say whether the cluster works, by making real calls."""
    import asyncio

    from temporal_ops.flows import status as flow
    from temporal_ops.flows.check import load_spec

    report = asyncio.run(flow.status(load_spec(file)))
    if json:
        output.print_json(report)
    else:
        output.say(f"{report.name} is {'healthy' if report.healthy else 'NOT healthy'}")
        for label, value in (("Version: ", report.version), ("Temporal:", report.address), ("Web UI:  ", report.ui)):
            if value:
                output.say(f"{label} {value}")
        rows = [(part.name, "running" if part.running else "DOWN", part.detail) for part in report.components]
        rows += [(check.name, "ok" if check.ok else "FAILED", check.detail) for check in report.checks]
        output.print_table(["PART", "STATE", "DETAIL"], rows)
    if not report.healthy:
        raise typer.Exit(1)


@app.command()
def env(file: options.SpecFile = options.DEFAULT_SPEC, json: options.Json = False) -> None:
    """Print `export TEMPORAL_...` lines for the SDKs and Temporal's CLI."""
    import shlex

    from temporal_ops.flows.check import load_spec
    from temporal_ops.flows.lifecycle import client_environment

    variables = client_environment(load_spec(file))
    if json:
        output.print_json(variables)
    else:
        for name, value in variables.items():
            output.say(f"export {name}={shlex.quote(value)}")


@app.command()
def down(
    file: options.SpecFile = options.DEFAULT_SPEC,
    delete_data: Annotated[bool, typer.Option("--delete-data", help="Also delete the bundled database.")] = False,
    yes: options.Yes = False,
    json: options.Json = False,
) -> None:
    """Stop the cluster. Its data stays unless --delete-data is given."""
    from temporal_ops.flows import lifecycle
    from temporal_ops.flows.check import load_spec

    spec = load_spec(file)
    if delete_data:
        output.confirm(f"Delete the bundled database of {spec.name}, with every workflow in it, for good?", yes)
    lifecycle.down(spec, delete_data=delete_data)
    deleted = delete_data and not spec.database.external
    if json:
        output.print_json({"stopped": True, "data_deleted": deleted})
    else:
        output.say(f"{spec.name} is stopped. Its data is {'deleted' if deleted else 'kept'}.")
