"""`finish` turns red for work that was lost, repeated or stranded."""

import asyncio

import pytest
from temporalio.client import Client

from temporal_ops.flows import smoke
from temporal_smoke.checks import in_flight
from temporal_smoke.expectations import RESERVED, Feature
from temporal_smoke.probe import Probe
from temporal_smoke.results import Status
from tests.smoke.saboteur import Saboteur


@pytest.fixture(autouse=True)
def short_timer(monkeypatch):
    monkeypatch.setattr(in_flight, "TIMER_SECONDS", 0.5)


async def begin(address, name, **options):
    """Returns a client, and the prefix of the ids of what was begun."""
    client = await Client.connect(address, namespace=RESERVED)
    assert (await smoke.begin(client, None, name=name, **options)).ok
    manifest = await client.get_workflow_handle(f"{RESERVED}-in-flight-{name}").describe()
    return client, await manifest.memo_value("prefix")


def failures(report):
    return {result.name: result.detail for result in report.failures}


async def test_work_that_was_ended_fails_and_other_work_is_untouched(address):
    (client, prefix), _ = await asyncio.gather(begin(address, "harmed"), begin(address, "spared"))
    for kind in ("timer", "retrying-activity", "child-workflow-child", "waiting-signal", "backlog"):
        await client.get_workflow_handle(f"{prefix}-{kind}").terminate()
    await client.get_schedule_handle(f"{prefix}-schedule").delete()
    harmed, spared = await asyncio.gather(*(smoke.finish(client, None, name=name) for name in ("harmed", "spared")))
    assert (harmed.counts["failed"], harmed.counts["passed"]) == (6, 0)
    assert spared.counts["passed"] == 6, spared.table()


async def test_repeats_and_wrong_results_fail(address):
    client, prefix = await begin(address, "repeated")
    for kind in ("waiting-signal", "child-workflow-child"):
        await client.get_workflow_handle(f"{prefix}-{kind}").signal("add", "before")
    # Every task answers as the first does, and the retried activity as if it had never failed.
    saboteur = Saboteur(activity_result=lambda result: 1 if isinstance(result, int) else "big-0")
    found = failures(await smoke.finish(await Client.connect(address, interceptors=[saboteur]), None, name="repeated"))
    assert "got ['before', 'before']" in found["waiting-signal"]
    assert "got ['before', 'before']" in found["child-workflow"]
    assert "attempts were forgotten" in found["retrying-activity"]
    assert "got ['big-0', 'big-0'" in found["backlog"]


async def test_a_backlog_that_no_worker_can_reach_fails(address, monkeypatch):
    client, _ = await begin(address, "stranded", without=frozenset({Feature.SCHEDULES}))
    monkeypatch.setattr(Probe, "own_queue", lambda self, purpose: "elsewhere")
    report = await smoke.finish(client, None, name="stranded", timeout=3)
    assert "gave up" in failures(report)["backlog"]
    assert report.results[-1].status is Status.SKIPPED


async def test_an_interrupted_finish_can_be_begun_and_finished_again(address, monkeypatch):
    client, prefix = await begin(address, "twice")
    with monkeypatch.context() as stalled:
        stalled.setattr(Probe, "own_queue", lambda self, purpose: "elsewhere")
        finishing = asyncio.create_task(smoke.finish(client, None, name="twice"))
        await client.get_workflow_handle(f"{prefix}-waiting-signal").result()
        finishing.cancel()
        await asyncio.wait([finishing])
    assert (await begin(address, "twice"))[1] == prefix
    report = await smoke.finish(client, None, name="twice")
    assert report.counts["passed"] == 6, report.table()
