"""Gathers what the doctor needs, and has it judged."""

import asyncio
import time
from collections.abc import Sequence
from dataclasses import dataclass, field

import psycopg

from temporal_ops.adapters import server_metrics
from temporal_ops.core import diagnosis, server_diagnosis
from temporal_ops.core.diagnosis import Finding
from temporal_ops.core.health import ServerLoad
from temporal_ops.errors import Unreachable
from temporal_ops.exporter.report import Report
from temporal_ops.flows.watch import Watcher, read_database_health


@dataclass
class Examination:
    findings: list[Finding] = field(default_factory=list)
    not_seen: list[str] = field(default_factory=list)
    queues: int = 0


async def examine(watcher: Watcher, metrics_urls: Sequence[str], patience: float, window: float) -> Examination:
    """A part that does not answer is noted, and the others are still examined."""
    api = await watcher.connect()
    result = Examination()
    urls = metrics_urls or (watcher.access.metrics if watcher.access else ())
    load = asyncio.create_task(_server_load(urls, window, result))
    try:
        _examine_work(await watcher.sweep(), patience, result)
    except Unreachable as error:
        cure = "Mend any other finding first. Then look at `temporal-ops status` and the servers' logs."
        result.findings.append(Finding("no-answer", "server", [str(error)], cure))
    result.findings += server_diagnosis.diagnose_server(await load, api.rejections)
    if login := watcher.database:
        try:
            health = await asyncio.to_thread(read_database_health, login)
        except (Unreachable, psycopg.Error) as error:
            cure = "Check that PostgreSQL runs, and the login in the spec or in TEMPORAL_OPS_DATABASE_*."
            result.findings.append(Finding("no-answer", "database", [str(error)], cure))
        else:
            result.findings += server_diagnosis.diagnose_database(health)
            if health.oldest_transaction is None:
                result.not_seen.append(f"Replication lag and old transactions: grant pg_monitor to {login.user}.")
    return result


def _examine_work(report: Report, patience: float, result: Examination) -> None:
    result.queues = len(report.queues)
    result.not_seen += report.blind_spots
    for queue in report.queues:
        survey = report.surveys.get(queue.key.namespace)
        uses = survey.activities.get(queue.key, {}) if survey else {}
        result.findings += diagnosis.diagnose_queue(queue, uses, report.taken, patience)
    for name in report.namespaces:
        result.findings += diagnosis.diagnose_workflows(name, report.surveys.get(name), report.stuck_workflows(name))


async def _server_load(urls: Sequence[str], window: float, result: Examination) -> ServerLoad | None:
    if not urls:
        result.not_seen.append("Throttling of other callers, and database latency: name the servers with --metrics.")
        return None
    try:
        began, before = time.monotonic(), await asyncio.to_thread(server_metrics.read_counters, urls)
        await asyncio.sleep(window)
        after = await asyncio.to_thread(server_metrics.read_counters, urls)
    except Unreachable as error:
        result.not_seen.append(f"Throttling of other callers, and database latency: {error}.")
        return None
    return server_metrics.load_between(before, after, time.monotonic() - began)
