"""Each check passes on a healthy server, and turns red when the thing that it proves is broken."""

import asyncio
import re
import uuid
from dataclasses import dataclass, field, replace
from datetime import timedelta

import pytest
from temporalio import workflow
from temporalio.api.common.v1 import Payload
from temporalio.client import Client, ScheduleState
from temporalio.common import Priority, RetryPolicy

from temporal_ops.core.report import Report
from temporal_smoke.backlog import Backlog
from temporal_smoke.catalog import CHECKS
from temporal_smoke.expectations import Expectations, Feature, Limits, QueueSettings, Scope
from temporal_smoke.probe import Probe
from temporal_smoke.results import Status
from temporal_smoke.suite import Suite
from tests.smoke.rig import not_passed
from tests.smoke.saboteur import Saboteur, dropping, setting

LIMITS = Limits(payload_bytes=200_000, history_events=400, history_bytes=1_000_000)
HEALTHY = Expectations(Scope(features=dict.fromkeys(Feature, True)), limits=LIMITS)
GIVES_UP = "gave up after"


@dataclass
class Fault:
    check: str
    seen: str
    """A pattern that the failure's detail must match."""
    saboteur: Saboteur = field(default_factory=Saboteur)
    expectations: Expectations = HEALTHY
    patch: tuple = ()


def on_call(**hooks):
    return Saboteur(calls=hooks)


def on_command(**hooks):
    return Saboteur(commands=hooks)


def with_limits(**limits):
    return replace(HEALTHY, limits=replace(LIMITS, **limits))


def lose_second_word(input, proceed):
    return dropping(input, proceed) if list(input.args) == ["two"] else proceed(input)


def forget_update_ids(input, proceed):
    return setting(update_id=str(uuid.uuid4()))(input, proceed)


def start_paused(input, proceed):
    input.schedule.state = ScheduleState(paused=True)
    return proceed(input)


def share_one_queue(input, proceed):
    return setting(task_queue=(input.task_queue or "").replace("-own", "-shared") or None)(input, proceed)


async def ignore_configuration(self, **changes):
    pass


def ignore_slots(self, queue, make=Probe.worker, **options):
    return make(self, queue, **{**options, "max_concurrent_activities": None})


def stall_behind_sleepers(input, proceed):
    return setting(start_delay=timedelta(hours=1))(input, proceed) if input.args[0] < 1 else proceed(input)


async def dropped_by_the_server(input, proceed):
    raise asyncio.CancelledError


def leak_in_header(input, proceed):
    return setting(headers={"trace": Payload(data=input.args[0].encode())})(input, proceed)


GARBLED = Saboteur(activity_result=lambda result: "garbled")
NO_PRIORITY = on_command(start_activity=setting(priority=Priority.default))
NO_CONFIGURATION = (Backlog, "configure", ignore_configuration)
ALWAYS_PATCHED = (workflow, "patched", lambda name: True)

FAULTS = [
    Fault("activity", "garbled", GARBLED),
    Fault(
        "retry-policy", "attempt 1", on_command(start_activity=setting(retry_policy=RetryPolicy(maximum_attempts=1)))
    ),
    Fault(
        "retry-policy",
        "expected 2, got 3",
        on_command(start_activity=setting(retry_policy=RetryPolicy(timedelta(milliseconds=1), maximum_attempts=3))),
    ),
    Fault("timeout", GIVES_UP, on_command(start_activity=setting(start_to_close_timeout=timedelta(hours=1)))),
    Fault("heartbeat", GIVES_UP, on_command(start_activity=setting(heartbeat_timeout=None))),
    Fault("local-activity", "garbled", GARBLED),
    Fault("child-workflow", "OTHER", on_command(start_child_workflow=setting(args=["other"]))),
    Fault("signal-and-query", r"got \['one', 'three'\]", on_call(signal_workflow=lose_second_word)),
    Fault("update", r"got \[1, 2\]", on_call(start_workflow_update=forget_update_ids)),
    Fault("update", "was accepted", on_call(start_workflow_update=setting(args=["valid"]))),
    Fault("timer", "fired after 0.000", patch=(workflow, "sleep", lambda seconds: asyncio.sleep(0))),
    Fault("cancellation", GIVES_UP, on_call(cancel_workflow=dropping)),
    Fault("continue-as-new", "expected 3, got 1", on_command(continue_as_new=setting(args=[1, []]))),
    Fault("cron", "without starting its next run", on_call(start_workflow=setting(cron_schedule=""))),
    Fault("schedule", GIVES_UP, on_call(create_schedule=start_paused)),
    Fault("visibility", GIVES_UP, on_call(list_workflows=setting(query="WorkflowId = 'nobody'"))),
    Fault("search-attributes", GIVES_UP, on_call(start_workflow=setting(search_attributes=None))),
    Fault("standalone-activity", "garbled", GARBLED),
    Fault("standalone-activity", "a call was dropped", on_call(start_activity=dropped_by_the_server)),
    Fault("workflow-streams", GIVES_UP, on_call(signal_workflow=dropping)),
    Fault("nexus", "garbled", GARBLED),
    Fault(
        "queue-settings",
        "default/q: rateLimit is unset, and the spec says 2; .*'vip' is unset.*partitions is 1, and the spec says 4",
        expectations=replace(HEALTHY, queues=(QueueSettings("default", "q", 4, rate_limit=2, weights={"vip": 3}),)),
    ),
    Fault("rate-limit", "the limit allows", patch=NO_CONFIGURATION),
    Fault("per-key-rate-limit", "the limit allows", patch=NO_CONFIGURATION),
    Fault("priority", "priority should be on.*overtook 0%", NO_PRIORITY),
    Fault("fairness", "fairness should be on.*overtook 0%", NO_PRIORITY),
    Fault("weights", "as if their weights were equal", patch=NO_CONFIGURATION),
    Fault("slot-isolation", "slots were all held", patch=(Probe, "worker", ignore_slots)),
    Fault("slot-isolation", GIVES_UP, on_command(start_activity=share_one_queue)),
    Fault("timer-holds-no-slot", GIVES_UP, on_call(start_workflow=stall_behind_sleepers)),
    Fault("encryption", "holds plaintext", on_call(start_workflow=leak_in_header)),
    Fault("payload-limit", "was refused", expectations=with_limits(payload_bytes=300_000)),
    Fault("payload-limit", "was accepted", expectations=with_limits(payload_bytes=150_000)),
    Fault("payload-limit", "of namespace default", expectations=with_limits(payload_bytes_elsewhere={"default": 1})),
    Fault("history-count-limit", "short of the limit", expectations=with_limits(history_events=1000)),
    Fault("history-count-limit", "past the limit", expectations=with_limits(history_events=100)),
    Fault("history-size-limit", "short of the limit", expectations=with_limits(history_bytes=4_000_000)),
    Fault("history-size-limit", "past the limit", expectations=with_limits(history_bytes=300_000)),
    Fault("patching", r"got \['old', 'old'\]", patch=(workflow, "patched", lambda name: False)),
    Fault("pinned-version", "expected 'old', got 'new'", on_call(start_workflow=setting(versioning_override=None))),
    Fault("history-replay", "does not replay", patch=ALWAYS_PATCHED),
]


async def judge(address, fault, timeout):
    client = await Client.connect(address, interceptors=[fault.saboteur])
    checks = [check for check in CHECKS if check.name == fault.check]
    [result] = await Suite(fault.expectations, timeout=timeout).run(client, checks)
    assert result.status is Status.FAILED, result
    assert re.search(fault.seen, result.detail), result


def test_every_check_has_a_fault():
    assert {fault.check for fault in FAULTS} == {check.name for check in CHECKS}


async def test_with_no_fault_every_check_passes(address):
    expectations = replace(HEALTHY, queues=(QueueSettings("default", "q", partitions=1),))
    results = await Suite(expectations).run(await Client.connect(address), CHECKS)
    assert not_passed(Report("smoke", results).as_json()) == {}, results
    assert sum("was cut off" in result.detail for result in results) == 2


@pytest.mark.parametrize("fault", [fault for fault in FAULTS if fault.seen != GIVES_UP], ids=lambda fault: fault.check)
async def test_a_fault_is_named(address, fault, monkeypatch):
    if fault.patch:
        monkeypatch.setattr(*fault.patch)
    await judge(address, fault, timeout=120)


async def test_faults_that_show_as_silence_run_out_of_time(address):
    # Twice what the slowest of these checks needs when nothing is broken.
    await asyncio.gather(*(judge(address, fault, timeout=7) for fault in FAULTS if fault.seen == GIVES_UP))
