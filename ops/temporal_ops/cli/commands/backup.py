"""`backup create`, `backup list`, `backup verify` and `restore`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from temporal_ops.cli import options, output
from temporal_ops.errors import Refused

if TYPE_CHECKING:
    from temporal_ops.core.backup.points import Point

app = typer.Typer()
backup = typer.Typer(help="Take, list and prove backups.", no_args_is_help=True)
app.add_typer(backup, name="backup")

_REPEATS = "Everything after that point is forgotten: activities that finished after it will run again."


def _megabytes(size: int) -> str:
    return f"{size / 1e6:,.1f} MB"


@backup.command()
def create(file: options.SpecFile = options.DEFAULT_SPEC, json: options.Json = False) -> None:
    """Take a backup now, and prune those older than `keep`."""
    from temporal_ops.adapters.waiting import run_interruptibly
    from temporal_ops.flows import backup as flow
    from temporal_ops.flows.check import load_spec

    taken = run_interruptibly(flow.create(load_spec(file)))
    if json:
        summary = taken.model_dump(include={"id", "finished", "version", "visibility_gap"})
        output.print_json({**summary, "kind": taken.kind, "size": taken.size})
        return
    output.say(f"Backup {taken.id} is complete ({_megabytes(taken.size)}). Prove it with `temporal-ops backup verify`.")
    if not taken.wal:
        output.say(
            f"It is a logical dump, in which visibility is {taken.visibility_gap * 1000:.0f} ms older than the main "
            "database: a workflow that changed just then may be listed with its earlier state."
        )


@backup.command("list")
def list_backups(file: options.SpecFile = options.DEFAULT_SPEC, json: options.Json = False) -> None:
    """Show the backups, and the times that can be recovered. Exits 1 if one is damaged or failed verification."""
    from temporal_ops.core.backup.points import utc
    from temporal_ops.flows import backup as flow
    from temporal_ops.flows.check import load_spec

    found = flow.listing(load_spec(file))
    if json:
        output.print_json(found)
    elif not found.backups:
        output.say("There is no backup yet. Take one with `temporal-ops backup create`.")
    else:
        output.print_table(
            ["ID", "KIND", "TEMPORAL", "FINISHED", "SIZE", "STATE", "DETAIL"],
            [(b.id, b.kind, b.version, utc(b.finished), _megabytes(b.size), b.state, b.detail) for b in found.backups],
        )
        for window in found.windows:
            output.say(f"Recoverable: any time from {utc(window.start)} to {utc(window.end)}")
        for problem in found.problems:
            output.say(f"PROBLEM: {problem}")
    if found.problems:
        raise typer.Exit(1)


@backup.command()
def verify(
    file: options.SpecFile = options.DEFAULT_SPEC,
    backup_id: Annotated[
        str | None, typer.Option("--backup", metavar="ID", help="Default: the newest, with all the WAL after it.")
    ] = None,
    quick: Annotated[bool, typer.Option("--quick", help="Run only the quick smoke checks on the copy.")] = False,
    scratch: Annotated[Path | None, typer.Option(help="A folder for the copy. Default: under .temporal-ops.")] = None,
    json: options.Json = False,
) -> None:
    """Restore a backup into a sealed copy on this machine, and run workflows on it."""
    from temporal_ops.adapters.waiting import run_interruptibly
    from temporal_ops.cli.commands.backup_agent import unwind_on_termination
    from temporal_ops.flows import verify as flow
    from temporal_ops.flows.backup import store_of
    from temporal_ops.flows.check import load_spec

    spec = load_spec(file)
    unwind_on_termination()
    folder = scratch and scratch.absolute() / f"{spec.name}.verify"
    with store_of(spec) as store:
        outcome = run_interruptibly(flow.verify(spec, store, backup_id, quick=quick, scratch=folder))
    verification, report = outcome.verification, outcome.report
    if json:
        output.print_json({**verification.model_dump(include={"backup", "recovery_seconds"}), **report.as_json()})
    else:
        verdict = f"good: it served {verification.recovery_seconds or 0:.1f} s after the restore began"
        output.say(f"{report.table()}\nBackup {verification.backup} is {verdict if report.ok else 'NOT good'}.")
    if not report.ok:
        raise typer.Exit(1)


@app.command()
def restore(
    file: options.SpecFile = options.DEFAULT_SPEC,
    backup_id: Annotated[str | None, typer.Option("--backup", metavar="ID", help="Go back to this backup.")] = None,
    time: Annotated[str | None, typer.Option(help="Go back to this time, like 2027-01-31T14:05:00Z.")] = None,
    replay: Annotated[
        bool, typer.Option("--replay", help="With --backup: go on through all the WAL after it.")
    ] = False,
    discard_replaced: Annotated[
        bool, typer.Option("--discard-replaced", help="Restore nothing; delete the data that restores have set aside.")
    ] = False,
    yes: options.Yes = False,
    json: options.Json = False,
) -> None:
    """Recover the cluster to the latest archived point, to a backup or to a time."""
    from temporal_ops.adapters.waiting import run_interruptibly
    from temporal_ops.core.backup.points import parse_time, utc
    from temporal_ops.flows import restore as flow
    from temporal_ops.flows.check import load_spec

    spec = load_spec(file)
    if discard_replaced:
        if backup_id or time or replay:
            raise Refused("--discard-replaced restores nothing; run it alone, once the restored cluster looks right")
        output.confirm(f"Delete the data of {spec.name} that earlier restores set aside, for good?", yes)
        flow.discard_replaced(spec)
        if json:
            output.print_json({"discarded": True})
        else:
            output.say("No replaced data is left.")
        return

    def approve(point: "Point") -> None:
        output.confirm(f"Stop {spec.name} and restore it to {point}? {_REPEATS}", yes)

    until = None if time is None else parse_time(time)
    done = run_interruptibly(flow.restore(spec, backup_id, until, approve, replay=replay))
    if json:
        output.print_json(done)
        return
    output.say(
        f"{spec.name} is back at {utc(done.point)}, and served after {done.seconds:.0f} s.\n{_REPEATS}\n"
        "Restart your workers, which may have cached later state. `temporal-ops plan` shows what the spec has gained "
        "since.\nAny data that was replaced is kept until `temporal-ops restore --discard-replaced`."
    )
