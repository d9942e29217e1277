"""Replays histories in parallel, in other processes: replay is all computation, and runs code that is not ours."""

import asyncio
import multiprocessing
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

from temporalio.api.history.v1 import History
from temporalio.client import WorkflowHistory

from temporal_smoke.replay import replayer
from temporal_smoke.replay.application import Application
from temporal_smoke.results import CannotRun

T = TypeVar("T")


@dataclass(frozen=True)
class ReplayPool:
    application: Application
    processes: ProcessPoolExecutor

    async def workflow_types(self) -> list[str | None]:
        return await self._call(replayer.workflow_types)

    async def replay(self, namespace: str, history: WorkflowHistory) -> str | None:
        """Where and why the history breaks, or None."""
        serialized = History(events=history.events).SerializeToString()
        return await self._call(replayer.replay, namespace, history.workflow_id, serialized)

    async def _call(self, function: Callable[..., T], *args: Any) -> T:
        try:
            return await asyncio.wrap_future(self.processes.submit(function, self.application, *args))
        except BrokenProcessPool:
            raise CannotRun(
                "a process died while it ran the application's code; try --jobs 1 for less memory"
            ) from None


@contextmanager
def replay_pool(application: Application, jobs: int) -> Iterator[ReplayPool]:
    others = set(multiprocessing.active_children())
    # The SDK's threads do not survive a fork.
    processes = ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn"), replayer.prepare_process)
    try:
        yield ReplayPool(application, processes)
    finally:
        # A process that met a workflow which never yields would not end if asked.
        for process in set(multiprocessing.active_children()) - others:
            process.kill()
        processes.shutdown(cancel_futures=True)
