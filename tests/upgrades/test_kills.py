"""Each run is killed one step later than the one before, so each must first recover from that one's kill."""

import random
import time

import pytest

from temporal_ops.adapters import migration, postgres
from temporal_ops.adapters.waiting import wait_until
from tests.support.ledger import Echo, echo_worker
from tests.upgrades.helpers import QUICKLY, add_visibility_rows, assert_runs, results, upgrade_killed_at

pytestmark = [pytest.mark.slow, pytest.mark.timeout(3600)]
OLD, NEW = "1.29.1", "1.30.10"
HOP = f"{OLD} -> {NEW}"
CONVERGE = f"{HOP}: schema, then"


def kill_in(cluster, announcement, chance):
    with upgrade_killed_at(cluster, announcement) as said:
        time.sleep(chance.uniform(0, 0.3))
    return "".join(said)


def visibility(cluster, query):
    with postgres.connect(cluster.database, "visibility") as connection:
        return connection.execute(query).fetchall()


async def test_a_kill_at_every_step_of_a_hop(cluster):
    chance = random.Random(10)
    cluster.apply(target={"local": {"instances": 2}}, cluster={"version": OLD}, backup={"destination": "backups"})
    add_visibility_rows(cluster, 60_000)
    client = await cluster.client()
    waiting = await client.start_workflow(Echo.run, "kept", id="kept", task_queue="later")
    cluster.edit(cluster={"version": NEW}, upgrade={"gates": [{"name": "slow", "run": ["sleep", "2"]}]})

    for step in (f"on {OLD}: apply", f"on {OLD}: smoke", f"{HOP}: preflight", f"{HOP}: backup", f"{HOP}: smoke --b"):
        assert "failed:" not in kill_in(cluster, step, chance)

    for statement in ("ALTER TABLE", "CREATE INDEX"):
        running = f"SELECT FROM pg_stat_activity WHERE state = 'active' AND query LIKE '{statement}%'"
        with postgres.connect(cluster.database, "visibility") as reader:
            with upgrade_killed_at(cluster, CONVERGE):
                # A concurrent index build waits for this snapshot, so it is still running after the kill.
                reader.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
                wait_until(lambda running=running: visibility(cluster, running), statement, 300)
            # In this release 1.10 to 1.12 do nothing, and 1.13 does all their work.
            assert visibility(cluster, "SELECT curr_version FROM schema_version") == [("1.12",)]
            assert migration.running_migrations(cluster.database), "PostgreSQL carries on without its client"

    # Once with the first server stopped, and once with a server of each version.
    for gone in ("server-1", "server-2"):
        with upgrade_killed_at(cluster, CONVERGE):
            wait_until(lambda gone=gone: gone not in cluster.pids() or is_new(cluster, gone), f"{gone} to go", 300)

    assert "failed:" not in kill_in(cluster, f"{HOP}: shards", chance)
    for step in ("soak", "smoke --finish", "smoke ...", "dead letters", "gate slow"):
        assert "failed:" not in kill_in(cluster, f"{HOP}, resumed: {step}", chance)
    with upgrade_killed_at(cluster, f"{HOP}, resumed: tidy up"):
        pass

    cluster.run(*QUICKLY)
    await assert_runs(cluster, NEW)
    cluster.run("plan", "--exit-code")
    assert visibility(cluster, "SELECT indexrelid::regclass::text FROM pg_index WHERE NOT indisvalid") == []
    assert visibility(cluster, "SELECT count(*) FROM pg_indexes WHERE tablename = 'executions_visibility'") == [(72,)]
    assert visibility(cluster, "SELECT count(*) FROM executions_visibility WHERE task_queue = 'orders'") == [(60_000,)]
    async with echo_worker(client, "later"):
        assert await waiting.result() == "kept"


def is_new(cluster, server):
    return NEW in cluster.target.supervisor.launched(server)["argv"][0]


async def test_a_rollback_that_is_cut_short_is_finished_before_the_next_try(cluster, tmp_path):
    cluster.apply(cluster={"version": OLD})
    cluster.edit(cluster={"version": NEW}, upgrade={"gates": [{"name": "own", "run": ["test", "-e", "mended"]}]})
    with upgrade_killed_at(cluster, f"back to {OLD}: roll"):
        wait_until(lambda: not is_new(cluster, "server-1"), "the old server to start", 300)
    (tmp_path / "mended").touch()
    outcome = cluster.json(*QUICKLY)
    assert [stage["title"] for stage in outcome["stages"]] == [f"on {NEW}", f"back to {OLD}", HOP]
    await assert_runs(cluster, NEW)


async def test_setting_the_version_back_calls_off_a_hop_that_was_killed_in_its_gates(cluster):
    cluster.apply(cluster={"version": OLD}).edit(cluster={"version": NEW})
    with upgrade_killed_at(cluster, f"{HOP}: soak"):
        pass
    outcome = cluster.edit(cluster={"version": OLD}).json(*QUICKLY)
    assert results(outcome, f"back to {OLD}")["smoke --finish"] == "passed"
    await assert_runs(cluster, OLD)
    cluster.run("plan", "--exit-code")
