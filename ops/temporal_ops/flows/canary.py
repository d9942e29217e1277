"""Runs the smoke checks round after round, and serves the results to Prometheus."""

import asyncio
from collections.abc import Awaitable, Callable
from urllib.parse import urlsplit

from prometheus_client import CollectorRegistry, start_http_server

from temporal_ops import terminal
from temporal_ops.core.report import Report
from temporal_ops.errors import OpsError, Refused
from temporal_smoke.canary import Canary
from temporal_smoke.suite import new_prefix


async def serve(listen: str, pause: float, run_round: Callable[[str], Awaitable[Report]]) -> None:
    """Never returns. `run_round` takes the prefix of the queues to use."""
    canary, registry = Canary(), CollectorRegistry()
    registry.register(canary)
    _listen(listen, registry)
    queue, has_run = new_prefix(), False
    while True:
        try:
            report = await run_round(queue)
        except OpsError as error:
            # At the start, a refusal is a mistake in the command. Later, it is news for the metrics.
            if isinstance(error, Refused) and not has_run:
                raise
            report = Report("smoke", [])
            terminal.note(f"error: {error}")
        else:
            terminal.note(report.summary() if report.ok else report.table())
        canary.record(report.results)
        has_run = True
        if not (report.results and report.ok):
            # What a failed round left in its queues must not fail the next one.
            queue = new_prefix()
        await asyncio.sleep(pause)


def _listen(listen: str, registry: CollectorRegistry) -> None:
    try:
        address = urlsplit(f"//{listen}")
        if not (address.hostname and address.port):
            raise ValueError("write HOST:PORT, like 127.0.0.1:9464")
        start_http_server(address.port, address.hostname, registry)
    except (ValueError, OSError) as error:
        raise Refused(f"cannot listen on {listen}: {error}") from None
    terminal.note(f"Serving metrics on http://{listen}/metrics")
