"""`backup-agent`: what the targets run beside the database. People use `backup` and `restore`."""

import signal
import sys
from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer()
agent = typer.Typer(help="What the targets run beside the database.", no_args_is_help=True)
app.add_typer(agent, name="backup-agent", hidden=True)

Data = Annotated[Path, typer.Option(help="PostgreSQL's data directory.")]
OptionalData = Annotated[Path | None, typer.Option(help="PostgreSQL's data directory. Without it, take logical dumps.")]


def unwind_on_termination() -> None:
    """So that a scratch cluster is stopped and removed."""
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))


@agent.command()
def fetch(
    majors: Annotated[list[int] | None, typer.Argument(help="Older PostgreSQL majors to fetch pg_dump for.")] = None,
) -> None:
    """Fetch barman and PostgreSQL into the cache, for a machine or an image that will have no network."""
    from temporal_ops.flows import backup_agent

    backup_agent.fetch_programs(majors or ())


@agent.command()
def archive(data: Data) -> None:
    """Upload WAL until stopped. It must outlive PostgreSQL."""
    from temporal_ops.flows import backup_agent

    # The first process of a container ignores a signal that it has no handler for.
    unwind_on_termination()
    backup_agent.archive(data.absolute())


@agent.command()
def create(
    data: OptionalData = None,
    if_due: Annotated[
        bool, typer.Option("--if-due", help="Only if the schedule or the archive calls for one.")
    ] = False,
) -> None:
    """Take a backup, and prune."""
    from temporal_ops.flows import backup_agent

    backup_agent.create(data and data.absolute(), if_due=if_due)


@agent.command()
def record(archive: Annotated[str, typer.Option(help="The `serverName` that CloudNativePG writes under.")]) -> None:
    """Catalog CloudNativePG's newest base backup, and prune."""
    from temporal_ops.flows import backup_agent

    backup_agent.create(None, if_due=False, written_by_operator=archive)


@agent.command()
def schedule(
    data: OptionalData = None,
    scratch: Annotated[Path | None, typer.Option(help="The folder for scheduled verifications.")] = None,
) -> None:
    """Take each backup when it is due, until stopped."""
    from temporal_ops.flows import backup_agent

    unwind_on_termination()
    backup_agent.schedule(data and data.absolute(), scratch)


@agent.command()
def verify(
    scratch: Annotated[Path, typer.Option(help="A folder for the copy.")],
    server: Annotated[Path | None, typer.Option(help="The folder with temporal-server and temporal-sql-tool.")] = None,
    if_due: Annotated[bool, typer.Option("--if-due", help="Only if verifySchedule calls for it.")] = False,
) -> None:
    """Verify the newest backup in a sealed copy. It needs only the store."""
    from temporal_ops.cli import output
    from temporal_ops.flows import backup_agent

    unwind_on_termination()
    if report := backup_agent.verify_newest(scratch.absolute(), server and server.absolute(), if_due=if_due):
        output.say(report.table())
        raise typer.Exit(0 if report.ok else 1)


@agent.command()
def restore(
    data: Data,
    backup: Annotated[str, typer.Option(metavar="ID")],
    replay: Annotated[bool, typer.Option("--replay", help="Go on through the archived WAL.")] = False,
    time: Annotated[str | None, typer.Option(help="Where the replay stops.")] = None,
) -> None:
    """Replace a stopped PostgreSQL's data directory, and keep the old one beside it."""
    from temporal_ops.core.backup.points import parse_time
    from temporal_ops.flows import backup_agent

    backup_agent.restore(data.absolute(), backup, replay=replay, until=parse_time(time) if time else None)


@agent.command()
def discard(data: Data) -> None:
    """Delete the data directories that restores have set aside."""
    from temporal_ops.adapters.backup.recovery import discard_replaced

    discard_replaced(data.absolute())
