"""`plan` and `apply`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any

import typer

from temporal_ops.cli import options, output
from temporal_ops.errors import Refused

if TYPE_CHECKING:
    from temporal_ops.core.effective import Effective
    from temporal_ops.core.steps import Step
    from temporal_ops.spec.model import Spec

app = typer.Typer()
DRIFT_EXIT_CODE = 3
_NOTHING = "Nothing to change: the cluster matches the spec."

Doomed = Annotated[
    list[str] | None,
    typer.Option("--delete-namespace", metavar="NAME", help="Delete this namespace, which has left the spec."),
]


@app.command()
def plan(
    file: options.SpecFile = options.DEFAULT_SPEC,
    queue: Annotated[
        str | None, typer.Option(metavar="NAMESPACE/QUEUE", help="Also show this queue's values and their sources.")
    ] = None,
    doomed: Doomed = None,
    json: options.Json = False,
    exit_code: Annotated[bool, typer.Option("--exit-code", help="Exit 3 if there is anything to do.")] = False,
) -> None:
    """Show what `apply` would do, and why."""
    from temporal_ops.adapters.waiting import run_interruptibly
    from temporal_ops.core.effective import effective_values
    from temporal_ops.flows.apply import plan_changes
    from temporal_ops.flows.check import load_spec

    spec = load_spec(file)
    place = _split_queue(spec, queue) if queue else None
    planned = run_interruptibly(plan_changes(spec, doomed or ()))
    values = list(effective_values(spec, planned.observed.deployment.dynamic_config, *place)) if place else []
    if json:
        output.print_json(
            {"steps": _as_data(planned.steps), "notes": planned.notes} | ({"queue": values} if place else {})
        )
    else:
        lines = [] if planned.steps else [_NOTHING]
        for number, step in enumerate(planned.steps, 1):
            lines += [f"{number}. {step.reason}", *(f"     {line}" for line in step.first_details())]
        output.say("\n".join([*lines, *(f"note: {note}" for note in planned.notes)]))
        if place:
            _print_values(values)
    if planned.steps and exit_code:
        raise typer.Exit(DRIFT_EXIT_CODE)


@app.command()
def apply(
    file: options.SpecFile = options.DEFAULT_SPEC,
    doomed: Doomed = None,
    patience: Annotated[
        str,
        typer.Option(metavar="DURATION", help="Give up when no task has left the dropped partitions for this long."),
    ] = "10m",
    json: options.Json = False,
    yes: options.Yes = False,
) -> None:
    """Make the cluster match the spec, starting it if need be."""
    from temporal_ops.adapters.waiting import run_interruptibly
    from temporal_ops.cli.commands.upgrade import hand_over
    from temporal_ops.core.steps import DeleteNamespace
    from temporal_ops.flows import apply as flow
    from temporal_ops.flows.check import load_spec
    from temporal_ops.spec.base import parse_duration
    from temporal_ops.targets.choose import target_for

    def approve(planned: Sequence["Step"]) -> None:
        if names := [step.namespace for step in planned if isinstance(step, DeleteNamespace)]:
            output.confirm(f"Delete {', '.join(names)}, with every workflow and history in it, for good?", yes)

    try:
        waits = parse_duration(patience)
    except ValueError as error:
        raise Refused(f"--patience: {error}") from None
    spec = load_spec(file)
    if hand_over(spec, yes=yes, json=json) and not doomed:
        return
    steps = run_interruptibly(flow.apply(spec, doomed or (), approve=approve, patience=waits))
    if json:
        output.print_json({"steps": _as_data(steps)})
        return
    output.say(f"{spec.name} now matches the spec." if steps else _NOTHING)
    if site := spec.target.kubernetes:
        inside = f"{spec.name}-frontend.{site.namespace}.svc:7233"
        output.say(f"Temporal: {inside}, or from here with `temporal-ops connect -- COMMAND`")
    else:
        with target_for(spec).connect() as endpoints:
            output.say(f"Temporal: {endpoints.address}" + (f"\nWeb UI:   {endpoints.ui}" if endpoints.ui else ""))


def _split_queue(spec: "Spec", given: str) -> tuple[str, str]:
    """Either name may hold slashes, so the spec's namespaces decide where the first one ends."""
    for name in sorted((namespace.name for namespace in spec.namespaces), key=len, reverse=True):
        if given.startswith(f"{name}/") and (queue := given.removeprefix(f"{name}/")):
            return name, queue
    raise Refused(f"--queue {given}: write NAMESPACE/QUEUE, with one of the spec's namespaces")


def _as_data(steps: Sequence["Step"]) -> list[dict[str, Any]]:
    return [{"kind": type(step).__name__, "reason": step.reason, "details": step.details} for step in steps]


def _print_values(values: Sequence["Effective"]) -> None:
    from temporal_ops.core.config_values import shown

    rows = [
        (
            each.key,
            "all" if len(each.task_types) == 3 else ", ".join(each.task_types),
            "-" if each.deployed is None else shown(each.deployed),
            shown(each.wanted),
            each.source,
        )
        for each in values
    ]
    output.say("")
    output.print_table(["KEY", "TASK TYPES", "NOW", "WANTED", "FROM"], rows)
