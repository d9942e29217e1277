"""Measures a cluster under a bounded load."""

import asyncio
import statistics
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import timedelta

import psutil

from temporal_ops import terminal
from temporal_ops.adapters import namespaces, server_metrics, temporal
from temporal_ops.adapters.load.callers import running
from temporal_ops.core import steps
from temporal_ops.core.loads import Load
from temporal_ops.errors import OpsError, Unreachable
from temporal_ops.flows.access import Access
from temporal_ops.targets.local.target import LocalTarget

NAMESPACE = "temporal-ops-bench"
GENERATOR = "load generator"
_SATURATED = 0.85
# How much longer a slow cluster gets to finish the two workflows that a percentile needs.
_OVERTIME_SECONDS = 60


@dataclass(frozen=True)
class Measurement:
    load: str
    callers: int
    seconds: float
    workflows: int
    workflows_per_second: float
    transitions_per_second: float
    p50_ms: float
    p99_ms: float
    errors: dict[str, int]
    cpu_ms_per_workflow: dict[str, float]
    """Of the processes that run on this machine."""
    bottleneck: str | None


async def measure(
    access: Access, load: Load, *, seconds: float, warmup: float, callers: int | None, namespace: str | None
) -> Measurement:
    load = replace(load, callers=callers or load.callers)
    client = await temporal.connect({**access.options, "namespace": namespace or NAMESPACE})
    if namespace is None:
        await namespaces.perform(client, steps.CreateNamespace("for the benchmark", NAMESPACE, timedelta(hours=1)))
    # Waits until matching knows the namespace.
    await namespaces.queue_limits(client, client.namespace, NAMESPACE)
    processes = _local_processes(access)
    with terminal.working(f"Load {load.name}: {warmup:g} s to warm up, then {seconds:g} s"):
        counters = await asyncio.to_thread(_server_counters, access)
        async with running(client, load) as tally:
            await asyncio.sleep(warmup)
            skipped, began, cpu = len(tally.latencies), time.perf_counter(), _cpu_seconds(processes)
            await asyncio.sleep(seconds)
            while len(tally.latencies) - skipped < 2 and time.perf_counter() - began < seconds + _OVERTIME_SECONDS:
                await asyncio.sleep(0.1)
            latencies, took = tally.latencies[skipped:], time.perf_counter() - began
            cpu = {name: used - cpu[name] for name, used in _cpu_seconds(processes).items()}
    if len(latencies) < 2 or not tally.last_finished:
        raise OpsError(f"too few workflows finished in {took:.0f} s to measure; errors: {dict(tally.errors) or 'none'}")
    sample = await client.get_workflow_handle(tally.last_finished).describe()
    throttled = server_metrics.load_between(counters, _server_counters(access), took).rejected if counters else {}
    percentiles = statistics.quantiles(latencies, n=100, method="inclusive")
    return Measurement(
        load=load.name,
        callers=load.callers,
        seconds=took,
        workflows=len(latencies),
        workflows_per_second=len(latencies) / took,
        transitions_per_second=len(latencies) / took * sample.raw_info.state_transition_count,
        p50_ms=percentiles[49] * 1000,
        p99_ms=percentiles[98] * 1000,
        errors=dict(tally.errors),
        cpu_ms_per_workflow={name: used * 1000 / len(latencies) for name, used in cpu.items()},
        bottleneck=bottleneck({name: used / took for name, used in cpu.items()}, throttled),
    )


def bottleneck(cores: Mapping[str, float], throttled: Mapping[str, float]) -> str | None:
    """None where nothing that can be seen from here is at its limit."""
    if throttled:
        cause = max(throttled, key=lambda name: throttled[name])
        return f"the server throttled {throttled[cause]:.0f} calls: {cause}"
    if cores[GENERATOR] > _SATURATED:
        return "the load generator; run several"
    if sum(cores.values()) > _SATURATED * (psutil.cpu_count() or 1):
        return f"this machine's CPU, most of it in {max(cores, key=lambda name: cores[name])}"
    return None


def _local_processes(access: Access) -> dict[str, list[psutil.Process]]:
    processes = {GENERATOR: [psutil.Process()]}
    if access.spec and access.spec.target.local:
        for name, process in LocalTarget(access.spec).supervisor.processes().items():
            if (kind := name.partition("-")[0]) in ("server", "postgres"):
                processes.setdefault(kind, []).append(psutil.Process(process.pid))
    return processes


def _cpu_seconds(processes: Mapping[str, list[psutil.Process]]) -> dict[str, float]:
    used = dict.fromkeys(processes, 0.0)
    for name, parents in processes.items():
        for process in (member for parent in parents for member in (parent, *parent.children())):
            with suppress(psutil.NoSuchProcess):
                # Its own time and that of its ended children.
                used[name] += sum(process.cpu_times()[:4])
    return used


def _server_counters(access: Access) -> dict[str, float]:
    try:
        return server_metrics.read_counters(access.metrics)
    except Unreachable as error:
        terminal.note(f"warning: throttling will go unseen: {error}")
        return {}
