"""Sealed copies beside a live cluster."""

import asyncio
import json
import re
import threading
from datetime import timedelta
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from temporalio.api.common.v1 import Callback, WorkflowType
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import StartWorkflowExecutionRequest
from temporalio.client import Schedule, ScheduleActionStartWorkflow, ScheduleIntervalSpec, ScheduleSpec

from temporal_ops.adapters import postgres
from temporal_ops.adapters.backup import witness
from temporal_ops.adapters.backup.store import credentials
from temporal_ops.adapters.server import server_folder
from temporal_ops.adapters.waiting import wait_until
from temporal_ops.core import steps
from temporal_ops.core.backup import config
from temporal_ops.flows import backup_metrics
from temporal_ops.flows.access import open_spec
from temporal_ops.flows.sealed import sealed_copy
from temporal_ops.targets.local.target import LocalTarget
from tests.backups.s3 import KEYS, s3_server
from tests.backups.support import PATIENCE, archive_now, first_backup, query, workflow_ids
from tests.support.cluster import cli, local_cluster
from tests.support.ledger import Echo, echo_worker, steady_load

CALLBACKS = {"callback.allowedAddresses": [{"value": [{"Pattern": "127.0.0.1:*", "AllowInsecure": True}]}]}
MEMBERS = "SELECT host_id || rpc_port::text::bytea FROM cluster_membership ORDER BY 1"


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    with s3_server(tmp_path_factory.mktemp("bucket")) as server:
        yield server


@pytest.fixture(scope="module")
def live(tmp_path_factory, s3):
    with local_cluster(tmp_path_factory.mktemp("live"), backup=s3.settings, dynamicConfig=CALLBACKS) as cluster:
        first_backup(cluster.apply())
        yield cluster


@pytest.fixture
def receiver():
    """Stands for a service of the user's that production calls back."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.calls.append(self.path)
            self.send_response(200)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.calls = []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def metrics(cluster):
    found = backup_metrics.samples(cluster.spec)
    return {metric.name.removeprefix("temporal_ops_backup_"): metric.samples[0].value for metric in found}


async def test_verify_proves_a_backup_and_leaves_the_live_cluster_alone(live, s3):
    assert "verified_timestamp_seconds" not in metrics(live)
    members, client = query(live, MEMBERS), await live.client()
    async with steady_load(client, per_second=3) as ledger:
        # The copy then holds heartbeats fresh enough to lead it into the live ring.
        taken = await asyncio.to_thread(live.json, "backup", "create")
        outcome = await asyncio.to_thread(live.json, "backup", "verify", "--quick")
    passed = {result["name"] for result in outcome["results"] if result["status"] == "passed"}
    assert passed >= {"identity", "counts", "restore", "open workflow", "activity"}
    assert outcome["backup"] == taken["id"]

    assert query(live, MEMBERS) == members
    assert workflow_ids(live.database, ledger.queue) >= set(ledger.acknowledged)
    original = await (await live.client(witness.NAMESPACE)).get_workflow_handle(witness.WORKFLOW_ID).describe()
    assert original.status.name == "RUNNING"
    assert [folder.name for folder in live.folder.parent.iterdir()] == ["test"]

    listed = live.json("backup", "list")
    assert [entry["state"] for entry in listed["backups"]] == ["unverified", "verified"]
    assert [window["start"] for window in listed["windows"]] == [listed["backups"][0]["finished"]]
    values = metrics(live)
    assert (values["verification_failed"], values["recovery_seconds"]) == (0, outcome["recovery_seconds"])
    assert values["due_timestamp_seconds"] > values["finished_timestamp_seconds"]
    assert values["recoverable_timestamp_seconds"] >= values["finished_timestamp_seconds"]

    record = (s3.files / "catalog" / f"{taken['id']}.json").read_text()
    assert "callback.allowedAddresses" in record
    logs = "".join(log.read_text() for log in (live.folder / "logs").iterdir())
    for secret in (KEYS["TEST_S3_SECRET"], *(file.read_text() for file in (live.folder / "secrets").iterdir())):
        assert secret not in record + logs


async def test_a_copy_calls_nobody_back_and_runs_no_schedule(live, receiver):
    client = await live.client()
    callback = Callback(nexus=Callback.Nexus(url=f"http://127.0.0.1:{receiver.server_port}/done"))
    await client.workflow_service.start_workflow_execution(
        StartWorkflowExecutionRequest(
            namespace="default",
            workflow_id="calls-back",
            workflow_type=WorkflowType(name="Anything"),
            task_queue=TaskQueue(name="nobody"),
            request_id="calls-back",
            completion_callbacks=[callback],
        )
    )
    action = ScheduleActionStartWorkflow(
        "Anything", id="scheduled", task_queue="nobody", execution_timeout=timedelta(seconds=1)
    )
    every_second = ScheduleSpec(intervals=[ScheduleIntervalSpec(timedelta(seconds=1))])
    schedule = await client.create_schedule("often", Schedule(action, every_second))
    wait_until(lambda: workflow_ids(live.database, "scheduled"), "the schedule to run", PATIENCE)
    archive_now(live)

    async with sealed_copy(live.spec) as copy:
        # Not even a later change that knows nothing of the seal may lift it.
        LocalTarget(copy.spec).perform(steps.SetDynamicConfig("", CALLBACKS))
        async with open_spec(copy.spec) as access:
            scheduled, scheduled_live = (workflow_ids(db, "scheduled") for db in (access.database, live.database))
            await access.client.get_workflow_handle("calls-back").terminate()
            async with echo_worker(access.client, "copy"):
                assert await access.client.execute_workflow(Echo.run, "x", id="on-the-copy", task_queue="copy") == "x"
            wait_until(
                lambda: len(workflow_ids(live.database, "scheduled")) > len(scheduled_live) + 1, "runs", PATIENCE
            )
            assert workflow_ids(access.database, "scheduled") == scheduled
            assert (
                len((await access.client.get_workflow_handle("calls-back").describe()).raw_description.callbacks) == 1
            )
            with postgres.connect(access.database) as connection:
                ports = [port for (port,) in connection.execute("SELECT rpc_port FROM cluster_membership")]
            assert {port - copy.spec.target.local.port for port in ports} == {11, 14, 16}
    assert receiver.calls == []
    assert not workflow_ids(live.database, "on-the-copy")

    await schedule.delete()
    await client.get_workflow_handle("calls-back").terminate()
    wait_until(lambda: receiver.calls, "the live cluster's callback", PATIENCE)


@pytest.mark.slow
def test_with_only_the_store_every_smoke_check_that_the_seal_allows_passes_on_the_copy(live, tmp_path):
    settings = live.spec.backup.model_dump(mode="json", include={"destination", "endpoint", "region"})
    (tmp_path / "agent.json").write_text(json.dumps({"backup": settings, "version": live.spec.cluster.version}))
    env = {config.VARIABLE: str(tmp_path / "agent.json"), **credentials(live.spec.backup)}
    programs = server_folder(live.spec.cluster.version)
    verify = partial(cli, "backup-agent", "verify", "--scratch", tmp_path / "scratch", "--server", programs, env=env)
    before = metrics(live).get("verified_timestamp_seconds", 0)

    assert verify("--if-due").stdout == ""
    passed, skipped = re.search(r"(\d+) passed, .*?(\d+) skipped", verify().stdout).groups()
    assert int(passed) > 20
    assert int(skipped)
    assert metrics(live)["verified_timestamp_seconds"] > before


@pytest.mark.slow
async def test_a_cluster_without_backups_is_copied_by_a_dump(cluster):
    client = await cluster.apply().client()
    await client.start_workflow(Echo.run, "x", id="open", task_queue="q")
    async with sealed_copy(cluster.spec) as copy, open_spec(copy.spec) as access, echo_worker(access.client, "q"):
        assert await access.client.get_workflow_handle("open").result() == "x"
    assert (await client.get_workflow_handle("open").describe()).status.name == "RUNNING"
