"""Each gate of ours, and the user's, shown to fail when it should."""

import asyncio
from datetime import timedelta

import psutil
import psycopg
import pytest
from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest

from temporal_ops.adapters import migration, postgres, shards
from temporal_ops.core.releases import release
from temporal_ops.core.steps import RollServers
from temporal_ops.core.upgrade_effects import Effects, TableSize
from temporal_ops.core.upgrade_path import Hop
from temporal_ops.errors import OpsError
from temporal_ops.flows import upgrade_checks
from temporal_ops.flows.upgrade_gates import run_gate
from temporal_ops.spec.upgrade import Gate
from tests.support.cluster import local_cluster
from tests.support.ledger import Echo

SHARDS = 16
HOP = Hop("1.31.2", "1.32.4")


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with local_cluster(tmp_path_factory.mktemp("checks"), cluster={"shards": SHARDS}) as cluster:
        yield cluster.apply()


async def test_the_probe_ids_reach_every_shard_of_a_real_server(running):
    client = await running.client()
    described = await client.workflow_service.describe_namespace(DescribeNamespaceRequest(namespace="default"))
    ids = shards.id_for_each_shard(described.namespace_info.id, SHARDS)
    for name in ids.values():
        await client.start_workflow(Echo.run, name, id=name, task_queue="nobody")
    with postgres.connect(running.database) as connection:
        stored = connection.execute(
            "SELECT shard_id, workflow_id FROM executions WHERE workflow_id = ANY(%s)", [list(ids.values())]
        )
        assert dict(stored.fetchall()) == ids
    assert set(ids) == set(range(1, SHARDS + 1))


async def test_a_server_of_another_version_fails_the_shard_gate(running):
    assert await upgrade_checks.shards_loaded(running.spec) == "all 16 shards answer on 1.32.4"
    with pytest.raises(OpsError, match=r"says that it is 1\.32\.4, not 1\.31\.2"):
        await upgrade_checks.shards_loaded(running.spec.with_version("1.31.2"))


async def test_only_new_dead_letters_fail_their_gate(running):
    before = upgrade_checks.count_dead_letters(running.spec)
    with postgres.connect(running.database) as connection:
        connection.execute("INSERT INTO queue_messages VALUES (2, '4_active_active', 0, 0, '', 'Proto3')")
    with pytest.raises(OpsError, match="gave up on 1 history tasks"):
        await upgrade_checks.no_new_dead_letters(running.spec, before)
    await upgrade_checks.no_new_dead_letters(running.spec, before + 1)


def test_an_index_whose_build_was_cut_short_is_rebuilt(running):
    invalid = "SELECT FROM pg_index WHERE NOT indisvalid"
    with postgres.connect(running.database, "visibility") as builder:
        with postgres.connect(running.database, "visibility") as writer, writer.transaction():
            writer.execute("LOCK executions_visibility IN ROW EXCLUSIVE MODE")
            builder.execute("SET lock_timeout = '1s'")
            with pytest.raises(psycopg.errors.LockNotAvailable):
                builder.execute("CREATE INDEX CONCURRENTLY by_test ON executions_visibility (namespace_id, status)")
        assert builder.execute(invalid).rowcount == 1
        assert migration.rebuild_invalid_indexes(running.database) == ["by_test"]
        assert builder.execute(invalid).rowcount == 0


async def test_a_rewrite_that_the_disk_cannot_hold_fails_the_preflight(running):
    sizes = {"executions_visibility": TableSize(10**12, 10**15)}
    with pytest.raises(OpsError, match=r"2\.0 PB of disk needed"):
        await upgrade_checks.preflight(running.spec, Effects(HOP, release("1.30.10").schemas, sizes, {}))


async def test_a_gate_that_hangs_is_ended_with_its_children(running, tmp_path):
    gate = Gate(name="hangs", run=["sh", "-c", "sleep 600 & echo $! > child; echo waiting; wait"], timeout="3s")
    with pytest.raises(OpsError, match=r"did not end within 3s:\s+waiting"):
        await run_gate(gate, running.spec, HOP, tmp_path)
    child = int((tmp_path / "child").read_text())
    async with asyncio.timeout(60):
        while any(each.pid == child and each.info["status"] != "zombie" for each in psutil.process_iter(["status"])):
            await asyncio.sleep(0.1)


@pytest.mark.slow
async def test_one_shard_that_cannot_load_passes_the_health_check_and_fails_the_soak(cluster, monkeypatch):
    monkeypatch.setattr(upgrade_checks, "_SOAK_ROUND_SECONDS", 0.1)
    cluster.apply(cluster={"shards": SHARDS})
    with postgres.connect(cluster.database) as connection:
        connection.execute("ALTER TABLE shards ADD CHECK (shard_id <> 7) NOT VALID")
    await asyncio.to_thread(cluster.target.perform, RollServers("load the shards anew"))
    with pytest.raises(OpsError, match="shard 7 does not answer"):
        await upgrade_checks.soak(cluster.spec, timedelta(seconds=1))
