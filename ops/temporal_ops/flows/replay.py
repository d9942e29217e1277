"""Replays an application's histories against its code, and names each workflow that would break."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from temporalio.client import Client, WorkflowExecution, WorkflowHistory
from temporalio.service import RPCError, RPCStatusCode

from temporal_ops.adapters.files import write_whole
from temporal_ops.core.report import Report
from temporal_ops.errors import Refused
from temporal_smoke.replay import histories
from temporal_smoke.replay.application import Application
from temporal_smoke.replay.pool import ReplayPool, replay_pool
from temporal_smoke.results import CannotRun, Result, Status
from temporal_smoke.site import unless

Types = Sequence[str | None]
# What to call a history in the report, and how to get it. It may be gone by then.
Source = tuple[str, Callable[[], Awaitable[WorkflowHistory | None]]]


@dataclass(frozen=True)
class Sampling:
    count: int
    """Of open workflows, and again of closed ones, for each type."""
    query: str | None = None
    save_in: Path | None = None

    def conditions(self, state: str) -> list[str]:
        return [state, self.query] if self.query else [state]


@dataclass(frozen=True)
class _Replayed:
    workflow_id: str
    origin: str
    is_open: bool
    break_point: str | None
    seconds: float


async def from_cluster(application: Application, client: Client, sampling: Sampling, jobs: int) -> Report:
    """Only reads from the cluster."""
    began = time.monotonic()
    with _pool(application, jobs) as pool:
        types = await pool.workflow_types()
        try:
            runs = await _sample(client, types, sampling)
            unknown = await _unknown_types(client, types, sampling)
        except RPCError as error:
            if error.status not in (RPCStatusCode.INVALID_ARGUMENT, RPCStatusCode.NOT_FOUND):
                raise
            raise Refused(f"cannot list workflows; check --namespace and --query: {error.message}") from None
        if sampling.save_in:
            sampling.save_in.mkdir(parents=True, exist_ok=True)
        sources = [(f"run {run.run_id}", partial(_fetch, client, run, sampling.save_in)) for run in runs]
        results = await _replay(pool, jobs, types, client.namespace, sources)
    return Report(f"replay of namespace {client.namespace}", results + unknown, time.monotonic() - began)


async def from_folder(application: Application, folder: Path, namespace: str, jobs: int) -> Report:
    began = time.monotonic()
    with _pool(application, jobs) as pool:
        sources = [(str(file), partial(asyncio.to_thread, histories.read, file)) for file in histories.files_in(folder)]
        results = await _replay(pool, jobs, await pool.workflow_types(), namespace, sources)
    return Report(f"replay of {folder}", results, time.monotonic() - began)


@contextmanager
def _pool(application: Application, jobs: int) -> Iterator[ReplayPool]:
    try:
        with replay_pool(application, jobs) as pool:
            yield pool
    except CannotRun as reason:
        raise Refused(str(reason)) from None


async def _sample(client: Client, types: Types, sampling: Sampling) -> list[WorkflowExecution]:
    # One call at a time, because the application shares the namespace's 10 listings a second.
    runs: list[WorkflowExecution] = []
    for workflow_type in types:
        for state in (histories.OPEN, histories.CLOSED):
            listed = await histories.list_runs(client, sampling.conditions(state), workflow_type, types)
            # Not the newest alone: the oldest are the likeliest to have run other code.
            runs += histories.spread(listed, sampling.count)
    # One that closes between the two listings is in both.
    return list({run.run_id: run for run in runs}.values())


async def _unknown_types(client: Client, types: Types, sampling: Sampling) -> list[Result]:
    """They may be another service's, so they are no failure. But the user may have left out a module."""
    if None in types:
        return []
    runs = await histories.list_runs(client, sampling.conditions(histories.OPEN), None, types)
    detail = "it has open workflows, and the given code does not define it"
    return [Result(name, "histories", Status.SKIPPED, detail) for name in sorted({run.workflow_type for run in runs})]


async def _fetch(client: Client, run: WorkflowExecution, save_in: Path | None) -> WorkflowHistory | None:
    handle = client.get_workflow_handle(run.id, run_id=run.run_id)
    history = await unless(handle.fetch_history(), RPCStatusCode.NOT_FOUND)
    if history and save_in:
        # A history holds the application's data.
        write_whole(save_in / histories.file_name(history, run.run_id), history.to_json() + "\n", mode=0o600)
    return history


async def _replay(pool: ReplayPool, jobs: int, types: Types, namespace: str, sources: Sequence[Source]) -> list[Result]:
    by_type: dict[str, list[_Replayed]] = defaultdict(list, {name: [] for name in types if name is not None})
    # Histories can be large, so few more are held than are being replayed.
    turns = asyncio.Semaphore(2 * jobs)

    async def replay_one(origin: str, load: Callable[[], Awaitable[WorkflowHistory | None]]) -> None:
        async with turns:
            history = await load()
            if history is None or not histories.has_run_code(history):
                return
            began, name = time.monotonic(), histories.type_of(history)
            defined = name in types or None in types
            broke = await pool.replay(namespace, history) if defined else "the given code does not define this type"
            took = time.monotonic() - began
            by_type[name].append(_Replayed(history.workflow_id, origin, histories.is_open(history), broke, took))

    await asyncio.gather(*(replay_one(*source) for source in sources))
    results = [result for name in sorted(by_type) for result in _results(name, by_type[name])]
    if not any(by_type.values()):
        results.append(Result("all types", "histories", Status.FAILED, "found none to replay, so nothing is proved"))
    return results


def _results(workflow_type: str, replayed: Sequence[_Replayed]) -> Iterator[Result]:
    if not replayed:
        yield Result(workflow_type, "histories", Status.SKIPPED, "none found")
    if sound := [run for run in replayed if run.break_point is None]:
        still_open = sum(run.is_open for run in sound)
        detail = f"{still_open} open and {len(sound) - still_open} closed replayed"
        yield Result(workflow_type, "histories", Status.PASSED, detail, sum(run.seconds for run in sound))
    for run in sorted(replayed, key=lambda run: (not run.is_open, run.workflow_id, run.origin)):
        if run.break_point:
            detail = f"{'open' if run.is_open else 'closed'}; {run.break_point}"
            yield Result(workflow_type, run.workflow_id, Status.FAILED, detail, run.seconds, run.origin)
