"""Workflows that the server starts by itself."""

import asyncio
from datetime import UTC, datetime, timedelta

from temporalio.client import (
    Schedule,
    ScheduleActionExecutionStartWorkflow,
    ScheduleActionStartWorkflow,
    ScheduleHandle,
    ScheduleIntervalSpec,
    ScheduleSpec,
    ScheduleState,
)
from temporalio.service import RPCStatusCode

from temporal_smoke.probe import LIFETIME, Handle, Probe, terminate
from temporal_smoke.results import require, require_equal
from temporal_smoke.site import unless
from temporal_smoke.workflows.basics import CountRuns, Shout

_RUNS = 2
_LOOK_SECONDS = 10


async def cron(probe: Probe) -> str:
    started = await probe.start(CountRuns.run, cron_schedule="@every 1s")
    run_id, counts = started.first_execution_run_id, []
    for _ in range(_RUNS):
        run = probe.client.get_workflow_handle(started.id, run_id=run_id)
        events = [event async for event in run.fetch_history_events(wait_new_event=True)]
        completed = events[-1].workflow_execution_completed_event_attributes
        run_id = completed.new_execution_run_id
        require(bool(run_id), "a cron workflow ended without starting its next run")
        counts += await probe.client.data_converter.decode(completed.result.payloads)
    require_equal("the runs' counts", counts, list(range(1, _RUNS + 1)))
    return f"{_RUNS} runs followed each other, and the second saw the first one's result"


async def schedule(probe: Probe) -> str:
    schedule_id = probe.new_id()
    wanted = shouting_schedule(schedule_id, probe.queue, timedelta(seconds=1), LIFETIME)
    wanted.state = ScheduleState(limited_actions=True, remaining_actions=_RUNS)
    handle = await probe.create(
        probe.client.create_schedule(schedule_id, wanted), lambda: remove_schedule(probe, schedule_id)
    )

    async def all_started() -> list[Handle] | None:
        runs = await recent_runs(probe, handle)
        return runs if len(runs) >= _RUNS else None

    runs = await probe.until(f"schedule {schedule_id} to start {_RUNS} workflows", all_started)
    require_equal("the scheduled runs' results", [await run.result() for run in runs], ["TICK"] * _RUNS)
    return f"a schedule started {_RUNS} workflows"


def shouting_schedule(schedule_id: str, queue: str, every: timedelta, lifetime: timedelta) -> Schedule:
    return Schedule(
        ScheduleActionStartWorkflow(Shout.run, "tick", id=schedule_id, task_queue=queue, execution_timeout=lifetime),
        # A day's grace, because this machine's clock is not the server's.
        ScheduleSpec(intervals=[ScheduleIntervalSpec(every)], end_at=datetime.now(UTC) + lifetime + timedelta(days=1)),
    )


async def recent_runs(probe: Probe, schedule: ScheduleHandle) -> list[Handle]:
    # Describing is a query of the scheduler, which may not be running yet.
    described = await unless(
        schedule.describe(),
        RPCStatusCode.DEADLINE_EXCEEDED,
        RPCStatusCode.CANCELLED,
        RPCStatusCode.FAILED_PRECONDITION,
    )
    actions = [result.action for result in described.info.recent_actions] if described else []
    return [
        probe.client.get_workflow_handle(action.workflow_id, run_id=action.first_execution_run_id)
        for action in actions
        if isinstance(action, ScheduleActionExecutionStartWorkflow)
    ]


async def remove_schedule(probe: Probe, schedule_id: str) -> None:
    """Deleting a schedule leaves its workflows running, so they are looked up first."""
    handle = probe.client.get_schedule_handle(schedule_id)
    try:
        await unless(handle.pause(), RPCStatusCode.NOT_FOUND)
        looking = asyncio.wait_for(recent_runs(probe, handle), _LOOK_SECONDS)
        runs = await unless(looking, RPCStatusCode.NOT_FOUND)
    except TimeoutError:
        # A scheduler that does not run has started nothing.
        runs = None
    finally:
        await delete_schedule(probe, schedule_id)
    for run in runs or ():
        await terminate(run)


async def delete_schedule(probe: Probe, schedule_id: str) -> None:
    await unless(probe.client.get_schedule_handle(schedule_id).delete(), RPCStatusCode.NOT_FOUND)
