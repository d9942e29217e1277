"""Workflows, activities and workers with which the tests fill, drain and jam queues."""

import asyncio
import inspect
import uuid
from dataclasses import dataclass
from datetime import timedelta

from temporalio import activity, workflow
from temporalio.api.enums.v1 import TaskQueueType
from temporalio.api.taskqueue.v1 import RateLimit, TaskQueue
from temporalio.api.workflowservice.v1 import DescribeTaskQueueRequest, UpdateTaskQueueConfigRequest
from temporalio.common import Priority, RetryPolicy
from temporalio.worker import PollerBehaviorSimpleMaximum, UnsandboxedWorkflowRunner, Worker

from temporal_ops.errors import Unreachable

ACTIVITY = TaskQueueType.TASK_QUEUE_TYPE_ACTIVITY


@activity.defn
async def quick() -> None:
    pass


@activity.defn
async def endless() -> None:
    await activity.wait_for_worker_shutdown()


@activity.defn
async def failing() -> None:
    raise RuntimeError("on purpose")


@dataclass
class Batch:
    queue: str
    count: int
    tenant: str | None = None
    priority: int | None = None
    activity: str = "quick"
    timeout: float = 3600
    retry_after: float = 0.01


@workflow.defn
class Fan:
    @workflow.run
    async def run(self, batch: Batch) -> None:
        await asyncio.gather(
            *(
                workflow.start_activity(
                    batch.activity,
                    task_queue=batch.queue,
                    start_to_close_timeout=timedelta(seconds=batch.timeout),
                    retry_policy=RetryPolicy(timedelta(seconds=batch.retry_after), backoff_coefficient=1),
                    priority=Priority(batch.priority, batch.tenant),
                )
                for _ in range(batch.count)
            )
        )


@workflow.defn
class Broken:
    @workflow.run
    async def run(self) -> None:
        raise RuntimeError("a bug in workflow code")


def worker(client, queue, **options):
    options.setdefault("activities", [quick, endless, failing])
    return Worker(client, task_queue=queue, workflow_runner=UnsandboxedWorkflowRunner(), **options)


def narrow_worker(client, queue, slots=1, **options):
    single = PollerBehaviorSimpleMaximum(1)
    return worker(client, queue, max_concurrent_activities=slots, activity_task_poller_behavior=single, **options)


async def eventually(probe, holds=bool, seconds=180):
    """The first value of `probe` that `holds`. A blocking probe runs in a thread, so that workers go on."""
    deadline = asyncio.get_running_loop().time() + seconds
    while True:
        try:
            value = await asyncio.to_thread(probe)
            value = await value if inspect.isawaitable(value) else value
            if holds(value):
                return value
        except (Unreachable, OSError) as error:
            value = error
        assert asyncio.get_running_loop().time() < deadline, f"still {value!r}"
        await asyncio.sleep(0.25)


async def server_count(client, queue):
    """The server's own figure. Asking loads the queue."""
    request = DescribeTaskQueueRequest(
        namespace=client.namespace, task_queue=TaskQueue(name=queue), task_queue_type=ACTIVITY, report_stats=True
    )
    return (await client.workflow_service.describe_task_queue(request, retry=True)).stats.approximate_backlog_count


async def schedule(client, *batches):
    """Returns the workflows once each has scheduled its activities."""
    queue, handles = f"fan-{uuid.uuid4().hex[:8]}", []
    async with worker(client, queue, workflows=[Fan], activities=[], max_cached_workflows=0):
        for batch in batches:
            handle = await client.start_workflow(Fan.run, batch, id=uuid.uuid4().hex, task_queue=queue)
            await eventually(handle.describe, lambda described: described.history_length > 4)
            handles.append(handle)
    return handles


async def enqueue(client, *batches):
    """Returns the workflows once their activities wait in queues that nobody polls."""
    handles = await schedule(client, *batches)
    for queue in {batch.queue for batch in batches}:
        wanted = sum(batch.count for batch in batches if batch.queue == queue)
        await eventually(lambda queue=queue: server_count(client, queue), lambda count, wanted=wanted: count >= wanted)
    return handles


async def limit(client, queue, per_second, field="update_queue_rate_limit"):
    update = UpdateTaskQueueConfigRequest.RateLimitUpdate(rate_limit=RateLimit(requests_per_second=per_second))
    request = UpdateTaskQueueConfigRequest(
        namespace=client.namespace, task_queue=queue, task_queue_type=ACTIVITY, **{field: update}
    )
    await client.workflow_service.update_task_queue_config(request, retry=True)
