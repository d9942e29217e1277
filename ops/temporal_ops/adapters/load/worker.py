"""A worker that speaks Temporal's protocol directly.

It makes the calls that an SDK worker makes, sticky queue included, without running workflow code. That costs a fraction
of the CPU, so that a benchmark measures the cluster and not this process.
"""

import asyncio
import uuid
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass
from datetime import timedelta

from temporalio.api.command.v1 import Command
from temporalio.api.enums.v1 import CommandType, EventType, TaskQueueKind
from temporalio.api.history.v1 import HistoryEvent
from temporalio.api.taskqueue.v1 import StickyExecutionAttributes, TaskQueue
from temporalio.api.workflowservice import v1 as service
from temporalio.client import Client
from temporalio.service import RPCError

from temporal_ops.core.loads import Load

IDENTITY = "temporal-ops-bench"
POLL_TIMEOUT = timedelta(seconds=70)
_POLLERS = 16
_TASK_EVENTS = (EventType.EVENT_TYPE_WORKFLOW_TASK_SCHEDULED, EventType.EVENT_TYPE_WORKFLOW_TASK_STARTED)


@dataclass
class _Progress:
    last_event: int = 0
    signals: int = 0
    timer_started: bool = False
    timer_fired: bool = False
    scheduled: int = 0
    completed: int = 0

    def note(self, event: HistoryEvent) -> None:
        # After a sticky timeout the whole history comes again. A workflow task's own event ids may be used again.
        if event.event_id > self.last_event and event.event_type not in _TASK_EVENTS:
            self.last_event = event.event_id
            kind = event.event_type
            self.signals += kind == EventType.EVENT_TYPE_WORKFLOW_EXECUTION_SIGNALED
            self.timer_started |= kind == EventType.EVENT_TYPE_TIMER_STARTED
            self.timer_fired |= kind == EventType.EVENT_TYPE_TIMER_FIRED
            self.scheduled += kind == EventType.EVENT_TYPE_ACTIVITY_TASK_SCHEDULED
            self.completed += kind == EventType.EVENT_TYPE_ACTIVITY_TASK_COMPLETED


class LoadWorker:
    def __init__(self, client: Client, queue: str, load: Load) -> None:
        self.errors: Counter[str] = Counter()
        self._service, self._namespace, self._load = client.workflow_service, client.namespace, load
        self._queue = TaskQueue(name=queue, kind=TaskQueueKind.TASK_QUEUE_KIND_NORMAL)
        sticky = TaskQueue(name=uuid.uuid4().hex, kind=TaskQueueKind.TASK_QUEUE_KIND_STICKY, normal_name=queue)
        self._sticky = StickyExecutionAttributes(worker_task_queue=sticky)
        self._sticky.schedule_to_start_timeout.FromSeconds(10)
        self._open: dict[str, _Progress] = {}

    async def run(self) -> None:
        """Until cancelled."""
        async with asyncio.TaskGroup() as pollers:
            for _ in range(_POLLERS):
                pollers.create_task(self._repeat(lambda: self._workflow_task(self._queue)))
                pollers.create_task(self._repeat(lambda: self._workflow_task(self._sticky.worker_task_queue)))
                pollers.create_task(self._repeat(self._activity_task))

    async def _repeat(self, task: Callable[[], Awaitable[None]]) -> None:
        while True:
            try:
                await task()
            except RPCError as error:
                self.errors[error.status.name] += 1
                await asyncio.sleep(0.05)

    async def _activity_task(self) -> None:
        poll = service.PollActivityTaskQueueRequest(
            namespace=self._namespace, task_queue=self._queue, identity=IDENTITY
        )
        task = await self._service.poll_activity_task_queue(poll, timeout=POLL_TIMEOUT)
        if task.task_token:
            done = service.RespondActivityTaskCompletedRequest(
                namespace=self._namespace, task_token=task.task_token, identity=IDENTITY
            )
            await self._service.respond_activity_task_completed(done, retry=True)

    async def _workflow_task(self, queue: TaskQueue) -> None:
        poll = service.PollWorkflowTaskQueueRequest(namespace=self._namespace, task_queue=queue, identity=IDENTITY)
        task = await self._service.poll_workflow_task_queue(poll, timeout=POLL_TIMEOUT)
        while task.task_token:
            progress = await self._catch_up(task)
            done = service.RespondWorkflowTaskCompletedRequest(
                namespace=self._namespace,
                task_token=task.task_token,
                identity=IDENTITY,
                commands=list(self._commands(progress)),
                sticky_attributes=self._sticky,
                return_new_workflow_task=True,
            )
            run = task.workflow_execution.run_id
            task = (await self._service.respond_workflow_task_completed(done, retry=True)).workflow_task
            if done.commands and done.commands[0].command_type == CommandType.COMMAND_TYPE_COMPLETE_WORKFLOW_EXECUTION:
                self._open.pop(run, None)

    async def _catch_up(self, task: service.PollWorkflowTaskQueueResponse) -> _Progress:
        progress = self._open.setdefault(task.workflow_execution.run_id, _Progress())
        history, token = task.history, task.next_page_token
        while True:
            for event in history.events:
                progress.note(event)
            if not token:
                return progress
            more = service.GetWorkflowExecutionHistoryRequest(
                namespace=self._namespace, execution=task.workflow_execution, next_page_token=token
            )
            page = await self._service.get_workflow_execution_history(more, retry=True)
            history, token = page.history, page.next_page_token

    def _commands(self, progress: _Progress) -> Iterator[Command]:
        load = self._load
        if progress.signals < load.signals or progress.completed < progress.scheduled:
            return
        if load.timer_seconds and not progress.timer_fired:
            if not progress.timer_started:
                timer = Command(command_type=CommandType.COMMAND_TYPE_START_TIMER)
                timer.start_timer_command_attributes.timer_id = "1"
                timer.start_timer_command_attributes.start_to_fire_timeout.FromTimedelta(
                    timedelta(seconds=load.timer_seconds)
                )
                yield timer
        elif progress.scheduled < load.rounds * load.activities_per_round:
            for number in range(progress.scheduled, progress.scheduled + load.activities_per_round):
                schedule = Command(command_type=CommandType.COMMAND_TYPE_SCHEDULE_ACTIVITY_TASK)
                activity = schedule.schedule_activity_task_command_attributes
                activity.activity_id, activity.activity_type.name = str(number), "nothing"
                activity.task_queue.CopyFrom(self._queue)
                activity.start_to_close_timeout.FromSeconds(30)
                yield schedule
        else:
            complete = Command(command_type=CommandType.COMMAND_TYPE_COMPLETE_WORKFLOW_EXECUTION)
            complete.complete_workflow_execution_command_attributes.SetInParent()
            yield complete
