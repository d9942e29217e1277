"""`plan` and `apply`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from temporal_ops.cli import options, output

if TYPE_CHECKING:
    from temporal_ops.core.steps import Step

app = typer.Typer()
DRIFT_EXIT_CODE = 3


@app.command()
def plan(
    file: options.SpecFile = options.DEFAULT_SPEC,
    json: options.Json = False,
    exit_code: Annotated[bool, typer.Option("--exit-code", help="Exit 3 if there is anything to do.")] = False,
) -> None:
    """Show what `apply` would do, and why."""
    import asyncio

    from temporal_ops.flows.apply import plan_changes
    from temporal_ops.flows.check import load_spec

    steps = asyncio.run(plan_changes(load_spec(file)))
    if json:
        _print_steps(steps)
    else:
        numbered = [f"{number}. {step.reason}" for number, step in enumerate(steps, 1)]
        output.say("\n".join(numbered) or "Nothing to change: the cluster matches the spec.")
    if steps and exit_code:
        raise typer.Exit(DRIFT_EXIT_CODE)


@app.command()
def apply(file: options.SpecFile = options.DEFAULT_SPEC, json: options.Json = False, yes: options.Yes = False) -> None:
    """Make the cluster match the spec, starting it if need be."""
    import asyncio

    from temporal_ops.flows import apply as flow
    from temporal_ops.flows.check import load_spec
    from temporal_ops.targets.choose import target_for

    spec = load_spec(file)
    steps = asyncio.run(flow.apply(spec))
    if json:
        _print_steps(steps)
        return
    output.say(f"{spec.name} now matches the spec." if steps else "Nothing to change: the cluster matches the spec.")
    if spec.target.local:
        with target_for(spec).connect() as endpoints:
            output.say(f"Temporal: {endpoints.address}" + (f"\nWeb UI:   {endpoints.ui}" if endpoints.ui else ""))


def _print_steps(steps: Sequence["Step"]) -> None:
    output.print_json({"steps": [{"kind": type(step).__name__, "reason": step.reason} for step in steps]})
