"""A hop that goes wrong, in each way, ends on a version that works."""

import asyncio
from datetime import timedelta

import pytest

from temporal_ops.adapters import postgres, server
from temporal_ops.adapters.stored_cluster import read_stored
from tests.support.upgrades import under_upgrade_load
from tests.upgrades.helpers import QUICKLY, add_visibility_rows, assert_runs, failures, own_binaries, results

pytestmark = pytest.mark.slow
BACK_AND_GREEN = {"roll": "passed", "shards": "passed", "smoke --finish": "passed", "smoke": "passed"}
FAILING_GATE = {"gates": [{"name": "checkout", "run": ["sh", "-c", "echo no orders came through; exit 7"]}]}


async def test_a_failing_schema_step_leaves_the_old_servers_untouched_and_passes_once_mended(cluster):
    cluster.apply(cluster={"version": "1.29.1"})
    # 1.30 adds a column that is computed from this attribute, as a boolean.
    add_visibility_rows(cluster, 1, '{"TemporalBool01": "maybe"}')
    before = cluster.pids()
    cluster.edit(cluster={"version": "1.30.10"})
    async with under_upgrade_load(await cluster.client()):
        outcome = await asyncio.to_thread(cluster.json, *QUICKLY, expect=1)
    assert list(failures(outcome)) == ["schema"]
    assert "cannot cast jsonb string to type boolean" in failures(outcome)["schema"]
    assert results(outcome, "back to 1.29.1").items() >= BACK_AND_GREEN.items()
    assert cluster.pids() == before
    await assert_runs(cluster, "1.29.1")

    with postgres.connect(cluster.database, "visibility") as connection:
        connection.execute("DELETE FROM executions_visibility WHERE workflow_id = 'order-1'")
    cluster.run(*QUICKLY)
    await assert_runs(cluster, "1.30.10")


@pytest.mark.parametrize("instances", [1, 2])
async def test_a_broken_new_binary_is_rolled_back(cluster, tmp_path, instances):
    binaries = own_binaries(tmp_path / "bin", "1.30.10", "1.31.2")
    broken = tmp_path / "bin" / "1.31.2" / server.SERVER
    broken.unlink()
    broken.write_text('#!/bin/sh\n[ "$1" = --version ] && echo temporal version 1.31.2 || { echo panic; exit 2; }\n')
    broken.chmod(0o755)
    cluster.apply(target={"local": {"instances": instances, "server": binaries}}, cluster={"version": "1.30.10"})
    before = cluster.pids()
    outcome = cluster.edit(cluster={"version": "1.31.2"}).json(*QUICKLY, expect=1)
    assert list(failures(outcome)) == ["roll"]
    assert "panic" in failures(outcome)["roll"]
    assert results(outcome, "back to 1.30.10").items() >= BACK_AND_GREEN.items()
    assert {name for name, pid in cluster.pids().items() if before[name] != pid} == {"server-1"}
    assert read_stored(cluster.database).schemas == {"main": "1.19", "visibility": "1.14"}
    await assert_runs(cluster, "1.30.10")


@pytest.mark.parametrize(("old", "new"), [("1.29.1", "1.30.10"), ("1.30.10", "1.31.2"), ("1.31.2", "1.32.4")])
async def test_a_failing_gate_is_rolled_back_under_load_and_no_later_hop_is_taken(cluster, old, new):
    cluster.apply(target={"local": {"instances": 2}}, cluster={"version": old}, dynamicConfig=None)
    cluster.edit(cluster={"version": "1.32.4"}, upgrade=FAILING_GATE)
    async with under_upgrade_load(await cluster.client()):
        outcome = await asyncio.to_thread(cluster.json, *QUICKLY, expect=1)
    assert failures(outcome) == {"gate checkout": "sh failed with exit code 7: no orders came through"}
    assert [stage["title"] for stage in outcome["stages"]] == [f"on {old}", f"{old} -> {new}", f"back to {old}"]
    assert results(outcome, f"back to {old}").items() >= BACK_AND_GREEN.items()
    assert outcome["version"] == old
    await assert_runs(cluster, old)
    cluster.edit(cluster={"version": old}).run("plan", "--exit-code")


async def test_where_going_back_would_lose_work_the_restore_point_is_named_instead(cluster, tmp_path):
    cluster.apply(cluster={"version": "1.30.10"}, backup={"destination": "backups"})
    gate = {"name": "held", "run": ["sh", "-c", "touch reached; until [ -e go ]; do sleep 0.2; done; [ -e mended ]"]}
    cluster.edit(cluster={"version": "1.31.2"}, upgrade={"gates": [gate]})
    upgrading = asyncio.create_task(asyncio.to_thread(cluster.json, *QUICKLY, expect=1))
    while not ((tmp_path / "reached").exists() or upgrading.done()):
        await asyncio.sleep(0.2)
    try:
        assert "another temporal-ops" in cluster.run(*QUICKLY, expect=2).stderr
        client = await cluster.client()
        await client.start_activity("ship", id="ship", task_queue="nobody", start_to_close_timeout=timedelta(hours=1))
    finally:
        (tmp_path / "go").touch()
    outcome = await upgrading
    assert "standalone activities" in failures(outcome)["way back"]
    assert f"restore --backup {outcome['restorePoint']}" in outcome["verdict"]
    assert outcome["restorePoint"] in cluster.run("backup", "list").stdout
    await assert_runs(cluster, "1.31.2")
    assert "its gates have not passed yet" in cluster.run("plan", "--exit-code", expect=3).stdout

    (tmp_path / "mended").touch()
    assert results(cluster.json(*QUICKLY), "1.30.10 -> 1.31.2, resumed")["gate held"] == "passed"
    outcome = cluster.edit(cluster={"version": "1.30.10"}).json(*QUICKLY, expect=1)
    assert "standalone activities" in failures(outcome)["preflight"]


async def test_an_open_transaction_on_the_table_stops_the_hop_before_it_queues_everything_behind_it(cluster):
    cluster.apply(cluster={"version": "1.29.1"}).edit(cluster={"version": "1.30.10"})
    with postgres.connect(cluster.database, "visibility") as connection, connection.transaction():
        connection.execute("SELECT count(*) FROM executions_visibility")
        outcome = cluster.json(*QUICKLY, expect=1)
        assert f"PostgreSQL process {connection.info.backend_pid}" in failures(outcome)["preflight"]
    assert read_stored(cluster.database).schemas["visibility"] == "1.9"


async def test_one_minor_back_is_a_gated_hop_and_a_second_is_refused(cluster):
    cluster.apply(cluster={"version": "1.32.4"}).edit(cluster={"version": "1.31.2"}).run(*QUICKLY)
    await assert_runs(cluster, "1.31.2")
    refusal = cluster.edit(cluster={"version": "1.30.10"}).run(*QUICKLY, expect=2)
    assert "1.32 has written to this database" in refusal.stderr
