"""Callers that start workflows and wait for their results, and what they measured."""

import asyncio
import itertools
import time
import uuid
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field

from temporalio.api.common.v1 import WorkflowExecution
from temporalio.api.enums.v1 import EventType, HistoryEventFilterType
from temporalio.api.workflowservice import v1 as service
from temporalio.client import Client
from temporalio.service import RPCError

from temporal_ops.adapters.load.worker import IDENTITY, POLL_TIMEOUT, LoadWorker
from temporal_ops.core.loads import Load

# A workflow that an interrupted run leaves behind ends by itself.
_WORKFLOW_TIMEOUT_SECONDS = 300


@dataclass
class Tally:
    latencies: list[float] = field(default_factory=list)
    """Seconds from start to result, in the order of finishing."""
    errors: Counter[str] = field(default_factory=Counter)
    last_finished: str | None = None


@asynccontextmanager
async def running(client: Client, load: Load) -> AsyncIterator[Tally]:
    """Keeps the load going while the body runs, then lets the workflows in flight finish."""
    queue = f"temporal-ops-bench-{load.name}-{uuid.uuid4().hex[:8]}"
    worker = LoadWorker(client, queue, load)
    tally = Tally(errors=worker.errors)
    numbers, stopping = itertools.count(), asyncio.Event()

    async def keep_calling() -> None:
        while not stopping.is_set():
            number = next(numbers)
            try:
                await _call(client, load, queue, number, tally)
            except RPCError as error:
                tally.errors[error.status.name] += 1
                await asyncio.sleep(0.1)

    working = asyncio.create_task(worker.run())
    calling = asyncio.gather(*(keep_calling() for _ in range(load.callers)))
    try:
        yield tally
        stopping.set()
        await calling
    finally:
        for task in (calling, working):
            task.cancel()
            with suppress(asyncio.CancelledError):
                await task


async def _call(client: Client, load: Load, queue: str, number: int, tally: Tally) -> None:
    began, namespace = time.perf_counter(), client.namespace
    execution = WorkflowExecution(workflow_id=f"{queue}-{number}")
    start = service.StartWorkflowExecutionRequest(
        namespace=namespace, workflow_id=execution.workflow_id, request_id=str(uuid.uuid4()), identity=IDENTITY
    )
    start.workflow_type.name, start.task_queue.name = f"bench-{load.name}", queue
    start.workflow_run_timeout.FromSeconds(_WORKFLOW_TIMEOUT_SECONDS)
    if load.tenants:
        start.priority.fairness_key = f"tenant-{number % load.tenants}"
    execution.run_id = (await client.workflow_service.start_workflow_execution(start, retry=True)).run_id
    for _ in range(load.signals):
        signal = service.SignalWorkflowExecutionRequest(
            namespace=namespace, workflow_execution=execution, signal_name="go", request_id=str(uuid.uuid4())
        )
        await client.workflow_service.signal_workflow_execution(signal, retry=True)
    wait = service.GetWorkflowExecutionHistoryRequest(
        namespace=namespace,
        execution=execution,
        wait_new_event=True,
        skip_archival=True,
        history_event_filter_type=HistoryEventFilterType.HISTORY_EVENT_FILTER_TYPE_CLOSE_EVENT,
    )
    while True:
        page = await client.workflow_service.get_workflow_execution_history(wait, retry=True, timeout=POLL_TIMEOUT)
        if page.history.events:
            break
        wait.next_page_token = page.next_page_token
    if (ending := page.history.events[-1].event_type) == EventType.EVENT_TYPE_WORKFLOW_EXECUTION_COMPLETED:
        tally.latencies.append(time.perf_counter() - began)
        tally.last_finished = execution.workflow_id
    else:
        tally.errors[EventType.Name(ending).removeprefix("EVENT_TYPE_")] += 1
