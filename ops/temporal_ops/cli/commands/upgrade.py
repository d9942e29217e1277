"""`upgrade`."""

from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from temporal_ops import terminal
from temporal_ops.cli import options, output
from temporal_ops.errors import Refused

if TYPE_CHECKING:
    from temporal_ops.core.upgrade_report import Outcome
    from temporal_ops.spec.model import Spec

app = typer.Typer()


@app.command()
def upgrade(
    file: options.SpecFile = options.DEFAULT_SPEC,
    rehearse: Annotated[
        bool, typer.Option("--rehearse", help="Do it on a sealed copy of the newest backup, or on a fresh cluster.")
    ] = False,
    soak: Annotated[
        str | None,
        typer.Option(
            metavar="DURATION", help="How long to watch each version. Default: upgrade.soak (10m); 15s in a rehearsal."
        ),
    ] = None,
    start: Annotated[
        str | None, typer.Option("--from", metavar="VERSION", help="Rehearse on a fresh cluster of this version.")
    ] = None,
    junit: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write the report as JUnit XML.")] = None,
    markdown: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write it for a pull request.")] = None,
    json: options.Json = False,
    yes: options.Yes = False,
) -> None:
    """Take the cluster to the spec's version, one minor at a time, gated at each hop."""
    from temporal_ops.adapters.files import write_whole
    from temporal_ops.adapters.waiting import run_interruptibly
    from temporal_ops.flows.check import load_spec
    from temporal_ops.spec.base import parse_duration
    from temporal_ops.spec.cluster import parse_version

    if start and not rehearse:
        raise Refused("--from goes with --rehearse; a real upgrade starts from what runs")
    try:
        duration = None if soak is None else parse_duration(soak)
        start = None if start is None else parse_version(start)
    except ValueError as error:
        raise Refused(str(error)) from None
    for report in filter(None, (junit, markdown)):
        if report.is_dir() or not report.parent.is_dir():
            raise Refused(f"cannot write a report to {report}; name a file in a folder that exists")
    spec = load_spec(file)
    if rehearse:
        from temporal_ops.cli.commands.backup_agent import unwind_on_termination
        from temporal_ops.flows import rehearse as rehearsal

        unwind_on_termination()
        outcome = run_interruptibly(rehearsal.rehearse(spec, duration, start))
    else:
        _agree_on_hops(spec, duration, yes)
        outcome = _upgrade(spec, duration)
    try:
        _show(outcome, json)
    finally:
        if junit:
            write_whole(junit, outcome.junit())
        if markdown:
            write_whole(markdown, outcome.markdown())


def hand_over(spec: "Spec", *, yes: bool, json: bool) -> bool:
    """For `apply`: if the version has changed, upgrade, which also applies the rest of the spec."""
    if not _agree_on_hops(spec, None, yes):
        return False
    _show(_upgrade(spec, None), json)
    return True


def _agree_on_hops(spec: "Spec", soak: timedelta | None, yes: bool) -> bool:
    """False if there are none."""
    from temporal_ops.adapters.waiting import run_interruptibly
    from temporal_ops.flows.upgrade_plan import preview
    from temporal_ops.spec.base import format_duration

    if not (ahead := run_interruptibly(preview(spec))):
        return False
    for number, step in enumerate(ahead.steps, 1):
        terminal.note("\n     ".join([f"{number}. {step.reason}", *step.details]))
    backup = "takes a backup" if spec.backup else "has NO backup to fall back on"
    terminal.note(f"Each hop {backup}, and soaks for {format_duration(spec.upgrade.soak if soak is None else soak)}.")
    output.confirm(f"Take {spec.name} to {spec.cluster.version}?", yes)
    return True


def _upgrade(spec: "Spec", soak: timedelta | None) -> "Outcome":
    from temporal_ops.adapters.waiting import run_interruptibly
    from temporal_ops.flows import upgrade as flow

    return run_interruptibly(flow.upgrade(spec, soak))


def _show(outcome: "Outcome", json: bool) -> None:
    if json:
        output.print_json(outcome.as_json())
    else:
        output.say(outcome.text())
    if not outcome.ok:
        raise typer.Exit(1)
