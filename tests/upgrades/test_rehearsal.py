import asyncio
import os
import sys
from xml.etree import ElementTree

import pytest

from temporal_ops.adapters.stored_cluster import read_stored
from tests.support.ledger import Echo, echo_worker
from tests.upgrades.helpers import add_visibility_rows, assert_runs, failures, results

REHEARSE = ("upgrade", "--rehearse", "--soak", "1s")
HOP = "1.29.1 -> 1.30.10"
CHANGED_WORKFLOW = """
from temporalio import workflow

@workflow.defn
class Echo:
    @workflow.run
    async def run(self, text: str) -> str:
        await workflow.sleep(1)
        return text
"""


@pytest.mark.slow
def test_with_no_backup_and_no_cluster_it_runs_on_a_fresh_one_and_writes_every_report(cluster, tmp_path):
    own = ["sh", "-c", f'[ "$TEMPORAL_ADDRESS" != {cluster.address} ] && [ -z "$TEMPORAL_PROFILE" ]']
    cluster.edit(cluster={"version": "1.30.10"}, upgrade={"gates": [{"name": "own", "run": own}]})
    cluster.env = {"TEMPORAL_ADDRESS": cluster.address, "TEMPORAL_PROFILE": "production"}
    outcome = cluster.json(*REHEARSE, "--junit", tmp_path / "report.xml", "--markdown", tmp_path / "report.md")
    assert outcome["title"] == "Rehearsal of test from 1.29.1 to 1.30.10, on a fresh cluster"
    assert results(outcome, HOP).items() >= {"schema": "passed", "smoke": "passed", "gate own": "passed"}.items()
    assert results(outcome, "after the last hop") == {"seeded workflows": "passed"}
    assert ElementTree.parse(tmp_path / "report.xml").find(f"testsuite[@name='{HOP}']").get("failures") == "0"
    assert "| gate own | passed |" in (tmp_path / "report.md").read_text()
    assert not cluster.folder.exists()


@pytest.mark.slow
async def test_on_a_backup_it_times_the_lock_replays_real_histories_and_leaves_the_cluster_alone(cluster, tmp_path):
    cluster.apply(cluster={"version": "1.29.1"}, backup={"destination": "backups"})
    client = await cluster.client()
    async with echo_worker(client, "orders"):
        await client.execute_workflow(Echo.run, "one", id="one", task_queue="orders")
    add_visibility_rows(cluster, 20_000)
    cluster.run("backup", "create")
    before = cluster.pids()
    (tmp_path / "same.py").write_text("from tests.support.ledger import Echo\n")
    gates = [{"name": "workers", "run": ["false"]}, {"name": "reader", "run": ["true"], "onCopy": True}]
    cluster.edit(cluster={"version": "1.30.10"}, upgrade={"gates": gates, "replay": [{"workflows": ["same"]}]})
    cluster.env = {"PYTHONPATH": os.pathsep.join(sys.path)}
    outcome = await asyncio.to_thread(cluster.json, *REHEARSE)
    wanted = {"replay default": "passed", "gate workers": "skipped", "gate reader": "passed"}
    assert results(outcome, HOP).items() >= wanted.items()
    [lock] = [lock for lock in outcome["stages"][-1]["locks"] if lock["table"] == "executions_visibility"]
    assert lock["blocks"] == "reads and writes"
    assert cluster.pids() == before
    assert read_stored(cluster.database).schemas["visibility"] == "1.9"
    await assert_runs(cluster, "1.29.1")

    (tmp_path / "changed.py").write_text(CHANGED_WORKFLOW)
    outcome = cluster.edit(upgrade={"replay": [{"workflows": ["changed.py"]}]}).json(*REHEARSE, expect=1)
    assert list(failures(outcome)) == ["replay default"]
