"""The smoke workflows and activities by themselves: no server, and no sleeps."""

import asyncio
from dataclasses import replace
from pathlib import Path

import pytest
from temporalio.converter import DataConverter
from temporalio.exceptions import ApplicationError
from temporalio.testing import ActivityEnvironment
from temporalio.worker import Replayer

from temporal_smoke import activities
from temporal_smoke.codec import EncryptingCodec
from temporal_smoke.replay import histories
from temporal_smoke.workflows import basics, in_flight

# Work that `smoke --begin` left and `smoke --finish` ended. Add to these; never record them afresh.
RECORDED = sorted((Path(__file__).parent / "histories").glob("*.json"))


def attempt(**info):
    environment = ActivityEnvironment()
    environment.info = replace(environment.info, **info)
    return environment


async def test_an_activity_fails_until_its_third_attempt():
    with pytest.raises(ApplicationError):
        await attempt(attempt=2).run(activities.succeed_late)
    assert await attempt(attempt=3).run(activities.succeed_late) == 3


async def test_an_activity_stalls_after_its_checkpoint_and_resumes_from_it():
    first, beats = attempt(), asyncio.Queue()
    first.on_heartbeat = beats.put_nowait
    stalled = asyncio.create_task(first.run(activities.stall_then_resume))
    checkpoint = await beats.get()
    assert not stalled.done()
    stalled.cancel()
    assert await attempt(heartbeat_details=[checkpoint]).run(activities.stall_then_resume) == activities.CHECKPOINT


async def test_a_task_that_comes_again_keeps_its_first_place():
    recorder = activities.Recorder()
    for label in "abac":
        await recorder.record(label)
    await recorder.until(3)
    assert recorder.labels == ["a", "b", "c"]


def test_a_tally_counts_signals_and_updates_together():
    tally = basics.Tally()
    tally.add("one")
    assert (tally.add_and_count("two"), tally.words()) == (2, ["one", "two"])


async def test_the_codec_hides_a_payload_and_gives_it_back():
    codec, payloads = EncryptingCodec(), await DataConverter.default.encode(["secret"])
    sealed = await codec.encode(payloads)
    assert b"secret" not in sealed[0].SerializeToString()
    assert await codec.decode(sealed) == payloads


def test_each_workflow_that_stays_in_flight_has_a_recorded_history():
    recorded = {histories.type_of(histories.read(file)) for file in RECORDED}
    assert recorded == {workflow.__name__ for workflow in in_flight.WORKFLOWS}


async def test_work_begun_by_an_earlier_release_replays_in_the_sandbox():
    replayer = Replayer(workflows=in_flight.WORKFLOWS, debug_mode=True)
    for file in RECORDED:
        result = await replayer.replay_workflow(histories.read(file), raise_on_replay_failure=False)
        assert result.replay_failure is None, file
