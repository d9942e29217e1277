"""A reserved activity queue that a check fills while no worker polls it, and then drains."""

import asyncio
import time
from dataclasses import dataclass, field
from typing import Any

from temporalio import activity
from temporalio.api.enums.v1 import EventType, RateLimitSource, TaskQueueType
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import (
    DescribeTaskQueueRequest,
    DescribeTaskQueueResponse,
    UpdateTaskQueueConfigRequest,
)
from temporalio.client import Client
from temporalio.worker import PollerBehaviorSimpleMaximum, Worker

from temporal_smoke.activities import Recorder
from temporal_smoke.probe import Probe
from temporal_smoke.results import CannotJudge
from temporal_smoke.workflows.basics import ATTEMPT
from temporal_smoke.workflows.queues import Batch, Enqueue

_ACTIVITIES = TaskQueueType.TASK_QUEUE_TYPE_ACTIVITY
_PARTITION_DISPATCH_RATE = 1000
_UPSTREAM_PARTITIONS = 4
# The tasks that a check needs grow with the partitions, because order holds only within each.
_MOST_PARTITIONS = 8


async def describe_queue(
    client: Client, namespace: str, name: str, kind: TaskQueueType.ValueType = _ACTIVITIES, **reports: Any
) -> DescribeTaskQueueResponse:
    request = DescribeTaskQueueRequest(
        namespace=namespace, task_queue=TaskQueue(name=name), task_queue_type=kind, **reports
    )
    return await client.workflow_service.describe_task_queue(request, retry=True)


async def reported_partitions(client: Client, namespace: str, name: str) -> int | None:
    """No API gives the count, but a queue with no limit of its own reports the sum of its partitions' ceilings."""
    # Workflow tasks cannot be given a limit.
    limit = (await describe_queue(client, namespace, name, TaskQueueType.TASK_QUEUE_TYPE_WORKFLOW)).effective_rate_limit
    partitions, rest = divmod(limit.requests_per_second, _PARTITION_DISPATCH_RATE)
    is_ceiling = limit.rate_limit_source == RateLimitSource.RATE_LIMIT_SOURCE_SYSTEM
    return int(partitions) if is_ceiling and partitions and not rest else None


async def partitions_here(probe: Probe) -> int:
    reported = await reported_partitions(probe.client, probe.client.namespace, probe.queue)
    partitions = max(reported or _UPSTREAM_PARTITIONS, probe.site.scope.partitions)
    if partitions > _MOST_PARTITIONS:
        raise CannotJudge(f"{partitions} partitions would take too much load to judge; the most is {_MOST_PARTITIONS}")
    return partitions


@dataclass
class Backlog:
    probe: Probe
    queue: str
    recorder: Recorder = field(default_factory=Recorder)
    _size: int = 0
    _first_polled: float = float("inf")

    async def add(self, *batches: Batch) -> None:
        if not self._size:
            self.probe.undo.push_async_callback(self._discard_leftovers)
        self._size += sum(batch.size for batch in batches)
        handle = await self.probe.start(Enqueue.run, self.queue, list(batches))
        await self.probe.until_event(handle, EventType.EVENT_TYPE_ACTIVITY_TASK_COMPLETED)

    async def confirm(self) -> None:
        """Wait until the server counts every task so far. It caches each answer for 5 s."""
        await until_waiting(self.probe, self.queue, self._size)

    async def configure(self, **changes: Any) -> None:
        client = self.probe.client
        request = UpdateTaskQueueConfigRequest(
            namespace=client.namespace,
            identity=client.identity,
            task_queue=self.queue,
            task_queue_type=_ACTIVITIES,
            **changes,
        )
        await client.workflow_service.update_task_queue_config(request, retry=True)

    def worker(self, slots: int) -> Worker:
        @activity.defn(name="record")
        async def take(label: str) -> None:
            await self.recorder.record(label)
            self.probe.advance()
            if activity.info().attempt == 1:
                # Only dispatch is judged. An answer would wake the workflow, which costs more than the task itself.
                activity.raise_complete_async()

        self._first_polled = min(self._first_polled, time.monotonic())
        return self.probe.worker(
            self.queue,
            activities=[take],
            max_concurrent_activities=slots,
            activity_task_poller_behavior=PollerBehaviorSimpleMaximum(slots),
        )

    async def emptied(self) -> None:
        self.probe.waiting_for = f"the {self._size} tasks of queue {self.queue} to run"
        await self.recorder.until(self._size)

    async def drain(self) -> list[str]:
        """Run every task, one at a time, and return the labels in the order of dispatch."""
        async with self.worker(slots=1):
            await self.emptied()
        return self.recorder.labels

    async def _discard_leftovers(self) -> None:
        # A task that was taken and not answered is queued again when its attempt times out.
        some_came_again = time.monotonic() - self._first_polled >= ATTEMPT.total_seconds()
        if some_came_again or len(self.recorder.labels) < self._size:
            await discard_tasks(self.probe, self.queue)


async def until_waiting(probe: Probe, queue: str, size: int) -> None:
    async def counted() -> bool:
        described = await describe_queue(probe.client, probe.client.namespace, queue, report_stats=True)
        return described.stats.approximate_backlog_count >= size

    await probe.until(f"{size} tasks to be counted in queue {queue}", counted)


async def discard_tasks(probe: Probe, queue: str) -> None:
    """The tasks of a terminated workflow count as backlog until a poll makes the server drop them."""
    async with probe.worker(queue, activities=[Recorder().record]):
        await asyncio.sleep(1)
