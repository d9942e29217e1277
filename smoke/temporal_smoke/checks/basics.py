"""Activities, children, messages, timers and the ways in which a workflow ends."""

from contextlib import suppress

from temporalio.api.enums.v1 import EventType, PendingActivityState
from temporalio.client import WorkflowExecutionStatus, WorkflowFailureError, WorkflowUpdateFailedError
from temporalio.contrib.workflow_streams import WorkflowStreamClient
from temporalio.service import RPCStatusCode

from temporal_smoke import activities
from temporal_smoke.probe import LIFETIME, Probe, count_events
from temporal_smoke.results import Disproved, require, require_equal
from temporal_smoke.site import unless
from temporal_smoke.workflows import basics
from temporal_smoke.workflows.basics import Tally


async def activity(probe: Probe) -> str:
    require_equal("the activity's result", await probe.execute(basics.Shout.run, "hello"), "HELLO")
    return "a workflow ran an activity and returned its result"


async def retry_policy(probe: Probe) -> str:
    hopeless = await probe.start(basics.GiveUp.run, 2)
    succeeded = await probe.execute(basics.Retry.run)
    await probe.wait(f"workflow {hopeless.id}", hopeless.result())
    # From history, because an attempt that is lost on its way to the worker counts too.
    events = (await hopeless.fetch_history()).events
    gave_up = max(event.activity_task_started_event_attributes.attempt for event in events)
    require(succeeded >= activities.SUCCEEDS_ON_ATTEMPT, f"an activity that fails twice ended on attempt {succeeded}")
    require_equal("the last attempt under a limit of 2", gave_up, 2)
    return f"one activity succeeded on attempt {succeeded}; another stopped at its limit of 2"


async def timeout(probe: Probe) -> str:
    require_equal("the timeout that ended the activity", await probe.execute(basics.TimeOut.run), "START_TO_CLOSE")
    return "an activity that hung was timed out"


async def heartbeat(probe: Probe) -> str:
    require_equal("the checkpoint", await probe.execute(basics.Resume.run), activities.CHECKPOINT)
    return "an activity that fell silent was retried from its last heartbeat"


async def local_activity(probe: Probe) -> str:
    handle = await probe.start(basics.ShoutLocally.run, "hello")
    require_equal("the local activity's result", await handle.result(), "HELLO")
    require_equal("markers in history", await count_events(handle, EventType.EVENT_TYPE_MARKER_RECORDED), 1)
    return "its result was recorded as a marker"


async def child_workflow(probe: Probe) -> str:
    parent = await probe.start(basics.Parent.run, "hello")
    require_equal("the child's result", await parent.result(), "HELLO")
    child = await probe.client.get_workflow_handle(f"{parent.id}-child").describe()
    require_equal("the child's parent", child.parent_id, parent.id)
    return "a child ran and its parent got the result"


async def signal_and_query(probe: Probe) -> str:
    words = ["one", "two", "three"]
    handle = await probe.start(Tally.run)
    for word in words:
        await handle.signal(Tally.add, word)
    await probe.until_event(handle, EventType.EVENT_TYPE_WORKFLOW_TASK_COMPLETED)
    require_equal("the query's answer", await handle.query(Tally.words), words)
    await handle.signal(Tally.close)
    require_equal("the workflow's result", await handle.result(), words)
    return "3 signals arrived in order, and a query saw them"


async def update(probe: Probe) -> str:
    handle = await probe.start(Tally.run)
    with suppress(WorkflowUpdateFailedError):
        await handle.execute_update(Tally.add_and_count, "")
        raise Disproved("an update that its validator refuses was accepted")
    counts = [await handle.execute_update(Tally.add_and_count, "one", id="once") for _ in range(2)]
    require_equal("the answers to one update sent twice", counts, [1, 1])
    return "a bad update was refused, and one sent twice ran once"


async def timer(probe: Probe) -> str:
    seconds = 0.5
    slept = await probe.execute(basics.Sleep.run, seconds)
    # The two readings may come from the clocks of two servers.
    require(slept >= seconds / 2, f"a timer of {seconds} s fired after {slept:.3f} s")
    return f"a timer of {seconds} s fired after {slept:.1f} s"


async def cancellation(probe: Probe) -> str:
    handle = await probe.start(basics.CleanUpOnCancel.run)

    async def working() -> bool:
        pending = (await handle.describe()).raw_description.pending_activities
        # Only a heartbeat shows that the task was not lost on its way to the worker.
        started = PendingActivityState.PENDING_ACTIVITY_STATE_STARTED
        return any(task.state == started and task.heartbeat_details.payloads for task in pending)

    await probe.until("the activity to start", working)
    await handle.cancel()
    with suppress(WorkflowFailureError):
        await probe.wait("the cancelled workflow to end", handle.result())
    require_equal("the workflow's status", (await handle.describe()).status, WorkflowExecutionStatus.CANCELED)
    require_equal("cancelled activities", await count_events(handle, EventType.EVENT_TYPE_ACTIVITY_TASK_CANCELED), 1)
    require_equal("clean-up activities", await count_events(handle, EventType.EVENT_TYPE_ACTIVITY_TASK_COMPLETED), 1)
    return "it reached a running activity, and the workflow cleaned up"


async def continue_as_new(probe: Probe) -> str:
    require_equal("distinct runs", len(set(await probe.execute(basics.Relay.run, 3, []))), 3)
    return "state was carried through 3 runs"


async def standalone_activity(probe: Probe) -> str:
    activity_id = probe.new_id()
    starting = probe.client.start_activity(
        activities.shout,
        "hello",
        id=activity_id,
        task_queue=probe.queue,
        start_to_close_timeout=basics.ATTEMPT,
        schedule_to_close_timeout=LIFETIME,
    )

    async def stop() -> None:
        stopping = probe.client.get_activity_handle(activity_id).terminate()
        await unless(stopping, RPCStatusCode.NOT_FOUND, RPCStatusCode.FAILED_PRECONDITION)

    handle = await probe.create(starting, stop)
    require_equal("the activity's result", await probe.wait(f"activity {activity_id}", handle.result()), "HELLO")
    return "an activity ran with no workflow"


async def workflow_streams(probe: Probe) -> str:
    handle = await probe.start(basics.Broadcast.run, ["one", "two"])
    await probe.until_event(handle, EventType.EVENT_TYPE_WORKFLOW_TASK_COMPLETED)
    stream = WorkflowStreamClient.create(probe.client, handle.id)
    topic = stream.topic("words", type=str)
    async with stream:
        topic.publish("three")
    probe.waiting_for = "3 items from the stream"
    items = topic.subscribe()
    heard = [(await anext(items)).data for _ in range(3)]
    require_equal("the stream", heard, ["one", "two", "three"])
    return "a subscriber got the workflow's and a client's items in order"
