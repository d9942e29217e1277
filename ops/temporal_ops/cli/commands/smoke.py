"""`smoke`: prove a cluster's behaviour."""

import asyncio
import signal
from collections.abc import Awaitable
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from temporal_ops import terminal
from temporal_ops.cli import reports
from temporal_ops.cli.options import Address, Json, OptionalSpecFile, Profile
from temporal_ops.errors import Refused
from temporal_smoke.expectations import RESERVED

if TYPE_CHECKING:
    from temporal_ops.core.report import Report

app = typer.Typer()
T = TypeVar("T")

# The server caches a queue's backlog count for this long, and a round must not read the one before.
_SHORTEST_PAUSE = 5


@app.command()
def smoke(
    file: OptionalSpecFile = None,
    address: Address = None,
    profile: Profile = None,
    quick: Annotated[bool, typer.Option("--quick", help="Run only a few fast checks.")] = False,
    only: Annotated[
        list[str] | None,
        typer.Option("--only", metavar="NAME", help="Run these checks or groups. Repeat, or use commas."),
    ] = None,
    begin: Annotated[bool, typer.Option("--begin", help="Leave work in flight, before a change.")] = False,
    finish: Annotated[bool, typer.Option("--finish", help="Prove that the work in flight ends correctly.")] = False,
    name: Annotated[
        str | None, typer.Option("--name", help="Tells one --begin and --finish from another. Default: default.")
    ] = None,
    namespace: Annotated[
        str, typer.Option("--namespace", "-n", help="Run in this existing namespace, not in the reserved one.")
    ] = RESERVED,
    timeout: Annotated[
        str, typer.Option("--timeout", metavar="DURATION", help="How long a check may wait for its next step.")
    ] = "90s",
    listen: Annotated[
        str | None, typer.Option("--listen", metavar="HOST:PORT", help="Run in a loop, and serve results as metrics.")
    ] = None,
    every: Annotated[
        str | None, typer.Option("--every", metavar="DURATION", help="The pause between rounds. Default: 60s.")
    ] = None,
    as_json: Json = False,
    junit: reports.JunitFile = None,
) -> None:
    """Run workflows that prove what applications rely on, and that the spec's queue settings are in force."""
    from temporal_ops.flows import smoke as flow
    from temporal_ops.flows.access import open_cluster

    chosen = [part.strip() for names in only or () for part in names.split(",")]
    _at_most_one({"--quick": quick, "--only": chosen, "--begin": begin, "--finish": finish})
    _at_most_one({"--listen": listen, "--begin": begin, "--finish": finish})
    _at_most_one({"--listen": listen, "--json or --junit": as_json or junit})
    if name is not None and not (begin or finish):
        raise Refused("--name goes with --begin or --finish")
    if every and not listen:
        raise Refused("--every goes with --listen")
    flow.choose(quick=quick, only=chosen)
    seconds = _seconds("--timeout", timeout, at_least=1)

    async def prove(queue: str | None = None) -> "Report":
        async with open_cluster(file, address, profile) as access:
            client, spec = access.client, access.spec
            if begin or finish:
                half = flow.begin if begin else flow.finish
                flight = flow.DEFAULT_NAME if name is None else name
                return await half(client, spec, name=flight, timeout=seconds, namespace=namespace)
            return await flow.run(
                client, spec, quick=quick, only=chosen, timeout=seconds, namespace=namespace, queue=queue
            )

    if listen:
        from temporal_ops.flows import canary

        _run(canary.serve(listen, _seconds("--every", every or "60s", at_least=_SHORTEST_PAUSE), prove))
        return
    reports.prepare(junit)
    with terminal.working("Running smoke checks"):
        report = _run(prove())
    reports.conclude(report, as_json, junit)


def _at_most_one(options: dict[str, object]) -> None:
    if len(given := [option for option, value in options.items() if value]) > 1:
        raise Refused(f"{given[0]} does not go with {given[1]}; give one of them")


def _seconds(option: str, text: str, at_least: int) -> float:
    from temporal_ops.spec.base import parse_duration

    try:
        seconds = parse_duration(text).total_seconds()
    except ValueError:
        raise Refused(f"{option}: {text!r} is not a duration; write one like 90s or 5m") from None
    if seconds < at_least:
        raise Refused(f"{option} must be at least {at_least}s")
    return seconds


def _run(work: Awaitable[T]) -> T:
    """A CI runner or a kubelet stops us with SIGTERM, which must clean up as Ctrl-C does."""

    async def stoppable() -> T:
        task, loop = asyncio.ensure_future(work), asyncio.get_running_loop()

        def stop(number: signal.Signals) -> None:
            terminal.note("Cleaning up; a second signal stops at once ...")
            loop.remove_signal_handler(number)
            signal.signal(number, signal.SIG_DFL)
            received.append(number)
            task.cancel()

        for number in (signal.SIGINT, signal.SIGTERM):
            loop.add_signal_handler(number, stop, number)
        return await task

    received: list[int] = []
    try:
        return asyncio.run(stoppable())
    except asyncio.CancelledError:
        raise typer.Exit(128 + received[0]) from None
