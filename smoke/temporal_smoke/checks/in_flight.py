"""Work in flight: for each kind, how it is begun and how it must end. A begin may be repeated, and so may a finish."""

from collections import Counter
from contextlib import suppress
from datetime import timedelta
from typing import Any

from temporalio import activity
from temporalio.api.enums.v1 import EventType
from temporalio.client import ScheduleAlreadyRunningError, WorkflowFailureError
from temporalio.common import WorkflowIDReusePolicy
from temporalio.exceptions import ApplicationError, WorkflowAlreadyStartedError
from temporalio.service import RPCStatusCode

from temporal_smoke.backlog import until_waiting
from temporal_smoke.checks.triggers import recent_runs, shouting_schedule
from temporal_smoke.probe import Handle, Probe, count_events
from temporal_smoke.results import require, require_equal
from temporal_smoke.site import unless
from temporal_smoke.workflows.basics import Tally
from temporal_smoke.workflows.in_flight import ParentAcross, RetryAcross, SleepAcross
from temporal_smoke.workflows.queues import Batch, Enqueue

# What nobody finishes, the server ends after this long.
LIFETIME = timedelta(days=7)
TIMER_SECONDS = 10.0
_SCHEDULE_INTERVAL = timedelta(seconds=3)
_BACKLOG = [
    Batch("big", 8, tenant="big"),
    Batch("small", 4, tenant="small", weight=3),
    Batch("urgent", 4, priority=1, tenant="big"),
    Batch("idle", 4, priority=5),
]
_LABELS = [label for batch in _BACKLOG for label in batch.labels]


@activity.defn(name="recover")
async def still_broken() -> int:
    raise ApplicationError("failing until `smoke --finish`")


@activity.defn(name="recover")
async def recovered() -> int:
    return activity.info().attempt


def own_id(probe: Probe) -> str:
    return f"{probe.prefix}-{probe.check}"


async def begin_timer(probe: Probe) -> str:
    await _start(probe, SleepAcross.run, TIMER_SECONDS)
    await probe.until_event(_handle(probe), EventType.EVENT_TYPE_TIMER_STARTED, times=2)
    return f"a timer of {TIMER_SECONDS:g} s and a distant one are set"


async def finish_timer(probe: Probe) -> str:
    await _close(await _survivor(probe))
    require(await _result(probe, EventType.EVENT_TYPE_TIMER_FIRED), "a timer fired long before it was due")
    return "the timer that was due fired once, and the distant one did not"


async def begin_retry(probe: Probe) -> str:
    async def has_failed() -> bool:
        pending = (await _handle(probe).describe()).raw_description.pending_activities
        return any(task.attempt > 1 for task in pending)

    if await _start(probe, RetryAcross.run):
        await probe.until("the activity's first failure", has_failed)
    return "an activity is failing and being retried"


async def finish_retry(probe: Probe) -> str:
    attempt = await _result(probe, EventType.EVENT_TYPE_ACTIVITY_TASK_COMPLETED)
    require(attempt > 1, "the activity's earlier attempts were forgotten")
    return f"the activity completed once, on attempt {attempt}"


async def begin_child(probe: Probe) -> str:
    await _start(probe, ParentAcross.run)
    await probe.until_event(_handle(probe), EventType.EVENT_TYPE_CHILD_WORKFLOW_EXECUTION_STARTED)
    await _add_word(probe, _handle(probe, "-child"))
    return "a parent is waiting for its child"


async def finish_child(probe: Probe) -> str:
    await _close(await _survivor(probe, "-child"))
    words = await _result(probe, EventType.EVENT_TYPE_CHILD_WORKFLOW_EXECUTION_COMPLETED)
    require_equal("the child's result", words, ["before"])
    return "the parent got its child's result once"


async def begin_signal(probe: Probe) -> str:
    await _start(probe, Tally.run)
    await _add_word(probe, _handle(probe))
    return "a workflow has had one signal and waits for another"


async def finish_signal(probe: Probe) -> str:
    await _close(await _survivor(probe))
    words = await _result(probe, EventType.EVENT_TYPE_WORKFLOW_EXECUTION_COMPLETED)
    require_equal("the signals from before", words, ["before"])
    return "the workflow woke to its signal, and had the earlier one once"


async def begin_backlog(probe: Probe) -> str:
    queue = probe.own_queue("tasks")
    if await _start(probe, Enqueue.run, queue, _BACKLOG):
        await probe.until_event(_handle(probe), EventType.EVENT_TYPE_ACTIVITY_TASK_COMPLETED)
        await until_waiting(probe, queue, len(_LABELS))
    return f"{len(_LABELS)} tasks of 3 priorities and 2 tenants wait with no worker"


async def finish_backlog(probe: Probe) -> str:
    deliveries: Counter[tuple[str, int]] = Counter()

    @activity.defn(name="record")
    async def record(label: str) -> str:
        deliveries[label, activity.info().attempt] += 1
        probe.waiting_for = f"the backlog's workflow to end; {len(deliveries)} of its {len(_LABELS)} tasks have come"
        probe.advance()
        return label

    handle = await _survivor(probe)
    async with probe.worker(probe.own_queue("tasks"), activities=[record]):
        results = await probe.wait(f"the {len(_LABELS)} tasks of the backlog, which may be stranded", handle.result())
    require_equal("the tasks' results", results, _LABELS)
    require_equal("tasks delivered twice", [label for (label, _), times in deliveries.items() if times > 1], [])
    return f"each of the {len(_LABELS)} tasks ran once"


async def begin_schedule(probe: Probe) -> str:
    schedule_id = own_id(probe)
    with suppress(ScheduleAlreadyRunningError):
        schedule = shouting_schedule(schedule_id, probe.queue, _SCHEDULE_INTERVAL, LIFETIME)
        await probe.client.create_schedule(schedule_id, schedule, trigger_immediately=True)
    handle = probe.client.get_schedule_handle(schedule_id)
    runs = await probe.until("the schedule's first run", lambda: recent_runs(probe, handle))
    # A task that goes to this worker as it stops is lost until it times out, and `finish` would wait for that.
    with suppress(WorkflowFailureError):
        await probe.wait(f"workflow {runs[-1].id}", unless(runs[-1].result(), RPCStatusCode.NOT_FOUND))
    return "a schedule has started a workflow and goes on"


async def finish_schedule(probe: Probe) -> str:
    handle = probe.client.get_schedule_handle(own_id(probe))
    earlier = {run.run_id for run in await probe.until("the scheduler to answer", lambda: recent_runs(probe, handle))}

    async def has_run_again() -> list[Handle] | None:
        runs = await recent_runs(probe, handle)
        return runs if runs and runs[-1].run_id not in earlier else None

    runs = await probe.until("the schedule to start another workflow", has_run_again)
    require_equal("the scheduled run's result", await runs[-1].result(), "TICK")
    # The first run was asked for by hand, and may share its second with a tick.
    ticks = [run.id for run in runs[1:]]
    require(len(set(ticks)) == len(ticks), f"a tick of the schedule ran twice: {ticks}")
    return "the schedule started another workflow, and repeated none"


def _handle(probe: Probe, suffix: str = "") -> Handle:
    return probe.client.get_workflow_handle(own_id(probe) + suffix)


async def _start(probe: Probe, workflow: Any, *args: Any) -> bool:
    """False if an earlier begin has started it."""
    try:
        await probe.client.start_workflow(
            workflow,
            args=args,
            id=own_id(probe),
            task_queue=probe.queue,
            execution_timeout=LIFETIME,
            id_reuse_policy=WorkflowIDReusePolicy.REJECT_DUPLICATE,
        )
    except WorkflowAlreadyStartedError:
        return False
    return True


async def _add_word(probe: Probe, handle: Handle) -> None:
    async def handled() -> bool:
        return not (await handle.describe()).raw_description.HasField("pending_workflow_task")

    if not await count_events(handle, EventType.EVENT_TYPE_WORKFLOW_EXECUTION_SIGNALED):
        await handle.signal(Tally.add, "before")
    await probe.until(f"workflow {handle.id} to take its signal", handled)


async def _survivor(probe: Probe, suffix: str = "") -> Handle:
    handle = _handle(probe, suffix)
    require(await unless(handle.describe(), RPCStatusCode.NOT_FOUND) is not None, f"workflow {handle.id} is lost")
    return handle


async def _close(handle: Handle) -> None:
    # An interrupted finish may have closed it already.
    await unless(handle.signal("close"), RPCStatusCode.NOT_FOUND)


async def _result(probe: Probe, once: EventType.ValueType) -> Any:
    handle = await _survivor(probe)
    result = await probe.wait(f"workflow {handle.id} to end", handle.result())
    require_equal(f"the count of {EventType.Name(once)}", await count_events(handle, once), 1)
    return result
