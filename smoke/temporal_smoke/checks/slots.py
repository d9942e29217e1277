"""What a worker's slots do and do not hold up."""

import asyncio

from temporalio import activity
from temporalio.api.enums.v1 import EventType

from temporal_smoke.backlog import Backlog
from temporal_smoke.probe import Probe, count_events
from temporal_smoke.results import require, require_equal
from temporal_smoke.workflows.basics import Sleep
from temporal_smoke.workflows.queues import Batch

_SLOTS = 2
_AN_HOUR = 3600.0


async def slot_isolation(probe: Probe) -> str:
    shared, own = Backlog(probe, probe.own_queue("shared")), Backlog(probe, probe.own_queue("own"))
    release = asyncio.Event()

    @activity.defn(name="record")
    async def hold(label: str) -> str:
        await shared.recorder.record(label)
        await release.wait()
        return label

    async def urgent_ran() -> bool:
        return urgent.labels[0] in shared.recorder.labels

    # With spares, since a slow task that is lost on its way would not come again for an hour.
    slow, urgent = Batch("slow", 2 * _SLOTS, seconds=_AN_HOUR), Batch("urgent", 1, priority=1)
    async with probe.worker(shared.queue, activities=[hold], max_concurrent_activities=_SLOTS):
        await shared.add(slow)
        await probe.wait("slow work to hold every slot", shared.recorder.until(_SLOTS))
        await shared.add(urgent)
        await own.add(urgent)
        await own.drain()
        require(not await urgent_ran(), "a task started on a worker whose slots were all held")
        release.set()
        await probe.until("the urgent task to get a slot that was freed", urgent_ran)
    return "behind held slots an urgent task waited; on a queue of its own it did not"


async def timer_holds_no_slot(probe: Probe) -> str:
    queue = probe.own_queue("sleepers")
    async with probe.worker(queue, workflows=[Sleep], max_concurrent_workflow_tasks=_SLOTS):
        sleepers = [await probe.start(Sleep.run, _AN_HOUR, queue=queue) for _ in range(2 * _SLOTS)]
        for sleeper in sleepers:
            await probe.until_event(sleeper, EventType.EVENT_TYPE_TIMER_STARTED)
        await probe.execute(Sleep.run, 0.001, queue=queue)
        woken = [await count_events(sleeper, EventType.EVENT_TYPE_TIMER_FIRED) for sleeper in sleepers]
        require_equal("timers of an hour that have fired", sum(woken), 0)
    return f"a worker with {_SLOTS} slots ran a workflow while {len(sleepers)} others slept"
