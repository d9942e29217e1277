"""Commands for whoever is on call."""

import asyncio
import logging
import os
import re
import signal
import sys
import time
from contextlib import aclosing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from temporal_ops import terminal
from temporal_ops.cli import output
from temporal_ops.cli.options import Address, Json, OptionalSpecFile, Profile
from temporal_ops.errors import Refused, Unreachable
from temporal_ops.monitoring import GRAFANA_FOLDER_UID
from temporal_ops.monitoring.metrics import EXPORTER_PORT

if TYPE_CHECKING:
    from temporal_ops.exporter.report import Scope
    from temporal_ops.flows.watch import Watcher

app = typer.Typer()
dashboards = typer.Typer(help="Deliver the Grafana boards.", no_args_is_help=True)
app.add_typer(dashboards, name="dashboards")


def _seconds(text: str) -> float:
    from temporal_ops.spec.base import parse_duration

    try:
        return parse_duration(text).total_seconds()
    except ValueError as error:
        raise typer.BadParameter(str(error)) from None


def _interval(text: str) -> float:
    if (seconds := _seconds(text)) < 1:
        raise typer.BadParameter("the shortest is 1s")
    return seconds


Namespaces = Annotated[
    list[str] | None, typer.Option("--namespace", "-n", help="Only this namespace. Repeat it for several.")
]
ApiOnly = Annotated[bool, typer.Option("--api-only", help="Leave the database alone, even where it can be read.")]
Rate = Annotated[int, typer.Option(min=1, help="The most calls to Temporal in a second.")]
MaxTenants = Annotated[int, typer.Option(min=1, help="Tenants named for each queue. The rest are summed.")]
Interval = Annotated[float, typer.Option(parser=_interval, metavar="DURATION", help="Time between sweeps.")]


def _watcher(
    file: Path | None, address: str | None, profile: str | None, scope: "Scope", rate: int, api_only: bool
) -> "aclosing[Watcher]":
    from temporal_ops.flows.access import open_cluster
    from temporal_ops.flows.watch import Watcher

    return aclosing(Watcher(partial(open_cluster, file, address, profile), scope, rate, api_only=api_only))


@app.command()
def queues(
    file: OptionalSpecFile = None,
    address: Address = None,
    profile: Profile = None,
    namespaces: Namespaces = None,
    tenants: Annotated[bool, typer.Option("--tenants", help="Show each backlog by fairness key.")] = False,
    everything: Annotated[bool, typer.Option("--all", help="List empty, idle queues too.")] = False,
    watch: Annotated[bool, typer.Option("--watch", "-w", help="Refresh until interrupted.")] = False,
    interval: Interval = "5s",  # type: ignore[assignment]
    max_tenants: MaxTenants = 10,
    api_only: ApiOnly = False,
    rate: Rate = 100,
    json: Json = False,
) -> None:
    """Show every task queue's backlog, the longest wait first."""
    from rich.console import Console

    from temporal_ops.cli import queue_tables
    from temporal_ops.exporter.report import Scope

    async def show(watcher: "Watcher") -> None:
        report = await watcher.sweep()
        if json:
            output.print_json(queue_tables.as_json(report, max_tenants))
            return
        if watch:
            Console().clear()
            output.say(time.strftime("%H:%M:%S"))
        queue_tables.show(report, everything=everything, tenants=max_tenants if tenants else None)

    async def run() -> None:
        async with _watcher(file, address, profile, Scope(namespaces or (), None), rate, api_only) as watcher:
            await show(watcher)
            while watch:
                await asyncio.sleep(interval)
                try:
                    await show(watcher)
                except Unreachable as error:
                    terminal.note(f"{time.strftime('%H:%M:%S')} {error}; trying again")

    asyncio.run(run())


@app.command()
def doctor(
    file: OptionalSpecFile = None,
    address: Address = None,
    profile: Profile = None,
    namespaces: Namespaces = None,
    patience: Annotated[
        float, typer.Option(parser=_seconds, metavar="DURATION", help="A shorter wait needs no explaining.")
    ] = "10s",  # type: ignore[assignment]
    metrics: Annotated[
        list[str] | None,
        typer.Option(metavar="URL", help="A server's /metrics. Repeat it for each process. Known for a local spec."),
    ] = None,
    window: Annotated[
        float, typer.Option(parser=_interval, metavar="DURATION", help="How long to watch those metrics.")
    ] = "3s",  # type: ignore[assignment]
    api_only: ApiOnly = False,
    rate: Rate = 100,
    json: Json = False,
) -> None:
    """Say what is wrong, with evidence and cure. Exits 1 if anything is."""
    from temporal_ops.exporter.report import Scope
    from temporal_ops.flows.doctor import Examination, examine

    async def run() -> Examination:
        scope = Scope(namespaces or (), describes=None, survey_seconds=30, wake_waiting=True)
        async with _watcher(file, address, profile, scope, rate, api_only) as watcher:
            with terminal.working("Examining the cluster"):
                return await examine(watcher, metrics or (), patience, window)

    result = asyncio.run(run())
    if json:
        output.print_json(result)
    else:
        for finding in result.findings:
            lines = [f"{finding.kind}: {finding.subject}", *(f"  - {line}" for line in finding.evidence)]
            output.say("\n".join(map(terminal.printable, [*lines, f"  Cure: {finding.cure}", ""])))
        if not result.findings:
            output.say(f"Nothing is wrong in what could be seen ({result.queues:,} queues).")
        for sentence in result.not_seen:
            output.say(f"Note: {sentence}")
    raise typer.Exit(1 if result.findings else 0)


@app.command()
def exporter(
    file: OptionalSpecFile = None,
    address: Address = None,
    profile: Profile = None,
    listen: Annotated[str, typer.Option(metavar="HOST:PORT", help="Where to serve.")] = f"127.0.0.1:{EXPORTER_PORT}",
    namespaces: Namespaces = None,
    interval: Interval = "5s",  # type: ignore[assignment]
    max_queues: Annotated[
        int, typer.Option(min=1, help="Queues served, counting each type. The rest are summed.")
    ] = 2000,
    max_tenants: MaxTenants = 10,
    certificate: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="Also report when this PEM file expires. Repeatable.")
    ] = None,
    api_only: ApiOnly = False,
    rate: Rate = 100,
) -> None:
    """Serve backlogs, stuck workflows and the database's health as Prometheus metrics."""
    from temporal_ops.exporter.report import Scope
    from temporal_ops.flows.export import Exporter

    async def run() -> None:
        scope = Scope(namespaces or (), survey_every=6 * interval)
        async with _watcher(file, address, profile, scope, rate, api_only) as watcher:
            await Exporter(watcher, interval, max_queues, max_tenants, certificate or ()).serve(listen)

    logging.basicConfig(stream=sys.stderr, level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    # There is nothing to save, and a thread may be in a long query. A container's first process has no default handler.
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
    asyncio.run(run())


@dashboards.command()
def push(
    url: Annotated[str | None, typer.Option(help="Grafana's root URL. Default: GRAFANA_URL.")] = None,
    folder: Annotated[str, typer.Option(metavar="UID", help="The folder; made if missing.")] = GRAFANA_FOLDER_UID,
    json: Json = False,
) -> None:
    """Create or update the boards in Grafana, with the token in GRAFANA_TOKEN. Unchanged ones are left alone."""
    from temporal_ops.adapters.grafana import Grafana
    from temporal_ops.flows import dashboards

    if not re.fullmatch(r"[A-Za-z0-9_-]{1,40}", folder):
        raise Refused("--folder takes a folder's uid, as in its URL: up to 40 letters, digits, - and _")
    if not (grafana := Grafana.from_environment(url)):
        raise Refused("no Grafana is named; pass --url or set GRAFANA_URL")
    outcomes = dashboards.push(grafana, folder)
    if json:
        output.print_json(outcomes)
    else:
        rows = [(uid, outcome, f"{grafana.url}/d/{uid}") for uid, outcome in outcomes.items()]
        output.print_table(("BOARD", "RESULT", "URL"), rows)
