"""The calls that monitoring makes to Temporal, at a bounded rate."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Coroutine, Iterable
from dataclasses import dataclass, field, replace
from datetime import timedelta
from typing import Any, TypeVar

from aiolimiter import AsyncLimiter
from google.protobuf.duration_pb2 import Duration
from google.protobuf.timestamp_pb2 import Timestamp
from temporalio.api.enums import v1 as enums
from temporalio.api.taskqueue.v1 import TaskQueue, TaskQueueConfig
from temporalio.api.workflowservice import v1 as api
from temporalio.client import Client
from temporalio.service import RPCError, RPCStatusCode
from tenacity import AsyncRetrying, retry_if_exception_type, stop_after_attempt, wait_exponential

from temporal_ops.core.backlog import DEFAULT_PRIORITY, TASK_TYPES, QueueKey, TaskType, Waiting
from temporal_ops.core.queues import Limits, Traffic, Worker
from temporal_ops.core.survey import OpenWorkflow, PendingActivity
from temporal_ops.errors import Unreachable

Answer = TypeVar("Answer")

PAGE = 1000
_TIMEOUT = timedelta(seconds=10)
_AT_ONCE = 8
# The server lists a poller for five minutes, but one with a free slot is heard from every minute.
_POLLER_SILENCE = 70
# Half of what the server allows a namespace by default, for lists and counts.
_VISIBILITY_RATE = 5
_TYPE_NUMBERS: dict[TaskType, Any] = {name: number for number, name in TASK_TYPES.items()}
_SCHEDULED = enums.PendingActivityState.PENDING_ACTIVITY_STATE_SCHEDULED
_RUNNING = "ExecutionStatus = 'Running'"
# The thing is gone, or this server or these credentials do not offer the call.
_NO_ANSWER = {
    RPCStatusCode.NOT_FOUND,
    RPCStatusCode.INVALID_ARGUMENT,
    RPCStatusCode.FAILED_PRECONDITION,
    RPCStatusCode.UNIMPLEMENTED,
    RPCStatusCode.PERMISSION_DENIED,
}


class Throttled(Unreachable):
    """The server is up, but refuses calls as over a limit."""


class _Dropped(Unreachable):
    """The server recycles each connection every few minutes, which cancels a call now and then."""


@dataclass(frozen=True)
class WaitingTask:
    queue: QueueKey
    priority: int
    tenant: str
    since: float


@dataclass
class OpenPage:
    workflows: list[OpenWorkflow] = field(default_factory=list)
    standalone: list[PendingActivity] = field(default_factory=list)
    waiting: list[WaitingTask] = field(default_factory=list)
    next_token: bytes = b""
    missed: int = 0
    """Listed, but too busy to be described."""


class QueueApi:
    def __init__(self, client: Client, rate: float) -> None:
        self.client = client
        self.rejections = 0
        self._pace = AsyncLimiter(1, 1 / rate) if rate < _AT_ONCE else AsyncLimiter(_AT_ONCE, _AT_ONCE / rate)
        self._visibility_pace: dict[str, AsyncLimiter] = defaultdict(lambda: AsyncLimiter(_VISIBILITY_RATE, 1))
        self._in_flight = asyncio.Semaphore(_AT_ONCE)

    @property
    def _service(self) -> Any:
        return self.client.workflow_service

    async def namespaces(self) -> dict[str, str]:
        """Ids by name. Credentials that may not list namespaces get the client's own."""
        found: list[Any] = []
        request = api.ListNamespacesRequest(page_size=PAGE)
        while page := await self._call(self._service.list_namespaces, request):
            found += page.namespaces
            request.next_page_token = page.next_page_token
            if not page.next_page_token:
                break
        else:
            own = api.DescribeNamespaceRequest(namespace=self.client.namespace)
            if not (described := await self._call(self._service.describe_namespace, own)):
                raise Unreachable(f"these credentials can neither list namespaces nor read {own.namespace}")
            found = [described]
        return {each.namespace_info.name: each.namespace_info.id for each in found}

    async def describe(self, key: QueueKey) -> Traffic | None:
        """Loads the queue into the server, and keeps it there for five minutes."""
        request = api.DescribeTaskQueueRequest(
            namespace=key.namespace,
            task_queue=_normal(key.name),
            task_queue_type=_TYPE_NUMBERS[key.task_type],
            report_stats=True,
            report_config=True,
        )
        if not (answer := await self._call(self._service.describe_task_queue, request)):
            return None
        limits = configured_limits(answer.config)
        if answer.effective_rate_limit.rate_limit_source == enums.RateLimitSource.RATE_LIMIT_SOURCE_WORKER:
            limits = replace(limits, queue=answer.effective_rate_limit.requests_per_second, source="worker")
        now = time.time()
        polls = [_seconds(poller.last_access_time) for poller in answer.pollers]
        return Traffic(
            pollers=sum(now - heard < _POLLER_SILENCE for heard in polls),
            last_poll=max(polls, default=None),
            add_rate=answer.stats.tasks_add_rate,
            dispatch_rate=answer.stats.tasks_dispatch_rate,
            limits=limits,
            limiting=answer.stats.rate_limiting_active,
            priorities={
                priority: Waiting(stats.approximate_backlog_count, now - _seconds(stats.approximate_backlog_age))
                for priority, stats in (dict(answer.stats_by_priority_key) or {DEFAULT_PRIORITY: answer.stats}).items()
                if stats.approximate_backlog_count
            },
        )

    async def write_partitions(self, key: QueueKey) -> int | None:
        """Loads nothing."""
        request = api.ListTaskQueuePartitionsRequest(namespace=key.namespace, task_queue=_normal(key.name))
        answer = await self._call(self._service.list_task_queue_partitions, request)
        return len(getattr(answer, f"{key.task_type}_task_queue_partitions")) if answer else None

    async def workers(self, namespace: str) -> list[tuple[QueueKey, Worker]]:
        """Only recent SDKs send heartbeats, and 1.29 ignores them by default."""
        found = []
        request = api.ListWorkersRequest(namespace=namespace, page_size=PAGE)
        while page := await self._call(self._service.list_workers, request):
            for info in page.workers_info:
                found += _workers(namespace, info.worker_heartbeat)
            request.next_page_token = page.next_page_token
            if not page.next_page_token:
                break
        return found

    async def reported_problems(self, namespace: str) -> int | None:
        """The workflows that the server itself marks as failing their workflow task. 1.29 marks none."""
        query = f"{_RUNNING} AND TemporalReportedProblems IS NOT NULL"
        await self._visibility_pace[namespace].acquire()
        request = api.CountWorkflowExecutionsRequest(namespace=namespace, query=query)
        answer = await self._call(self._service.count_workflow_executions, request)
        return answer.count if answer else None

    async def open_page(self, namespace: str, token: bytes) -> OpenPage:
        """A page of running workflows, described one by one. The last page also holds the standalone activities."""
        await self._visibility_pace[namespace].acquire()
        request = api.ListWorkflowExecutionsRequest(
            namespace=namespace, query=_RUNNING, page_size=PAGE, next_page_token=token
        )
        if not (listed := await self._call(self._service.list_workflow_executions, request)):
            raise Unreachable("the server refuses to list workflows")
        page = OpenPage(next_token=listed.next_page_token)
        await together(self._add_workflow(page, namespace, each.execution) for each in listed.executions)
        if not page.next_token:
            await self._visibility_pace[namespace].acquire()
            activities = api.ListActivityExecutionsRequest(namespace=namespace, query=_RUNNING, page_size=PAGE)
            if listed := await self._call(self._service.list_activity_executions, activities):
                await together(self._add_standalone(page, namespace, each) for each in listed.executions)
        return page

    async def _add_workflow(self, page: OpenPage, namespace: str, execution: Any) -> None:
        request = api.DescribeWorkflowExecutionRequest(namespace=namespace, execution=execution)
        try:
            answer = await self._call(self._service.describe_workflow_execution, request)
        except Throttled:
            # A few busy workflows are normal. Many refusals mean a server that should be left alone.
            page.missed += 1
            if page.missed > _AT_ONCE:
                raise
            return
        if not answer or (info := answer.workflow_execution_info).HasField("close_time"):
            return
        queue, task = answer.execution_config.task_queue.name, answer.pending_workflow_task
        if task.state == enums.PendingWorkflowTaskState.PENDING_WORKFLOW_TASK_STATE_SCHEDULED:
            page.waiting.append(_waiting(QueueKey(namespace, queue, "workflow"), task.scheduled_time, info.priority))
        activities = []
        for each in answer.pending_activities:
            if not each.paused:
                options = each.activity_options
                activities.append(_pending(each, options.task_queue.name, each.state, options.start_to_close_timeout))
                if each.state == _SCHEDULED and not _backing_off(each):
                    key = QueueKey(namespace, options.task_queue.name, "activity")
                    page.waiting.append(_waiting(key, each.scheduled_time, each.priority, info.priority))
        page.workflows.append(
            OpenWorkflow(
                namespace=namespace,
                id=execution.workflow_id,
                type=info.type.name,
                queue=queue,
                updated=_seconds(info.start_time),
                events=info.history_length,
                size=info.history_size_bytes,
                task_attempt=task.attempt,
                activities=activities,
            )
        )

    async def _add_standalone(self, page: OpenPage, namespace: str, listed: Any) -> None:
        request = api.DescribeActivityExecutionRequest(
            namespace=namespace, activity_id=listed.activity_id, run_id=listed.run_id
        )
        answer = await self._call(self._service.describe_activity_execution, request)
        if not answer or (info := answer.info).HasField("close_time"):
            return
        page.standalone.append(_pending(info, info.task_queue, info.run_state, info.start_to_close_timeout))
        if info.run_state == _SCHEDULED and not _backing_off(info):
            since = max(info.schedule_time, info.execution_time, info.last_attempt_complete_time, key=_seconds)
            if _seconds(since) <= time.time():
                page.waiting.append(_waiting(QueueKey(namespace, info.task_queue, "activity"), since, info.priority))

    async def _call(self, method: Callable[..., Awaitable[Any]], request: object) -> Any:
        # Retried here rather than by the SDK, so that retries keep the pace and rejections are counted.
        retrying = AsyncRetrying(
            retry=retry_if_exception_type((Throttled, _Dropped)),
            wait=wait_exponential(0.25),
            stop=stop_after_attempt(5),
            reraise=True,
        )
        async with self._in_flight:
            return await retrying(self._call_once, method, request)

    async def _call_once(self, method: Callable[..., Awaitable[Any]], request: object) -> Any:
        await self._pace.acquire()
        try:
            return await method(request, retry=False, timeout=_TIMEOUT)
        except RPCError as error:
            if error.status in _NO_ANSWER:
                return None
            if error.status == RPCStatusCode.RESOURCE_EXHAUSTED:
                self.rejections += 1
                raise Throttled(f"Temporal is throttling calls: {error.message}") from None
            dropped = error.status == RPCStatusCode.CANCELLED and "Timeout" not in error.message
            raise (_Dropped if dropped else Unreachable)(f"Temporal does not answer: {error.message}") from None


async def together(calls: Iterable[Coroutine[Any, Any, Answer]]) -> list[Answer]:
    """Like gather, but the first failure cancels the rest."""
    try:
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(call) for call in calls]
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None
    return [task.result() for task in tasks]


def configured_limits(config: TaskQueueConfig) -> Limits:
    # A cleared limit leaves its metadata behind, and 0 is a limit too.
    queue, per_tenant = (
        limit.rate_limit.requests_per_second if limit.HasField("rate_limit") else None
        for limit in (config.queue_rate_limit, config.fairness_keys_rate_limit_default)
    )
    return Limits(queue=queue, per_tenant=per_tenant)


def _normal(name: str) -> TaskQueue:
    return TaskQueue(name=name, kind=enums.TaskQueueKind.TASK_QUEUE_KIND_NORMAL)


def _seconds(value: Timestamp | Duration) -> float:
    return value.ToNanoseconds() / 1e9


def _backing_off(activity: Any) -> bool:
    return _seconds(activity.next_attempt_schedule_time) > time.time()


def _waiting(key: QueueKey, since: Timestamp, *priorities: Any) -> WaitingTask:
    """An activity inherits from its workflow whichever of the two fields it leaves unset."""
    priority = next((each.priority_key for each in priorities if each.priority_key), DEFAULT_PRIORITY)
    tenant = next((each.fairness_key for each in priorities if each.fairness_key), "")
    return WaitingTask(key, priority, tenant, _seconds(since))


def _pending(activity: Any, queue: str, state: int, timeout: Duration) -> PendingActivity:
    started = None if state == _SCHEDULED else _seconds(activity.last_started_time) or None
    return PendingActivity(queue, activity.activity_type.name, activity.attempt, _seconds(timeout), started)


def _workers(namespace: str, beat: Any) -> list[tuple[QueueKey, Worker]]:
    heard = _seconds(beat.heartbeat_time)
    # Heartbeats come every minute at the longest; one may go missing.
    alive = beat.status == enums.WorkerStatus.WORKER_STATUS_RUNNING and time.time() - heard < 130
    found = []
    for task_type in ("workflow", "activity"):
        slots = getattr(beat, f"{task_type}_task_slots_info")
        # Each worker reports on both types, also on one that it does not poll for.
        if (
            getattr(beat, f"{task_type}_poller_info").current_pollers
            or slots.current_used_slots
            or slots.total_processed_tasks
        ):
            free = slots.current_available_slots if slots.slot_supplier_kind == "Fixed" else None
            worker = Worker(beat.worker_identity, alive, heard, slots.current_used_slots, free)
            found.append((QueueKey(namespace, beat.task_queue, task_type), worker))
    return found
