"""Logical dumps of a database that somebody else runs."""

import pytest
from psycopg import sql

from temporal_ops.adapters import postgres, roles
from temporal_ops.adapters.waiting import wait_until
from temporal_ops.targets.local import database
from tests.backups.support import PATIENCE, finish, first_backup, killed_afterwards, start_batch, workflow_ids
from tests.oncall.work import eventually
from tests.support.cluster import local_cluster

PASSWORD = "p'\"#:@/%$\\{{ é"
NAMES = {"main": "shop main", "visibility": "shop-visibility"}
REPLACED = "SELECT FROM pg_namespace WHERE nspname LIKE 'temporal_ops_replaced%'"


@pytest.fixture
def external(tmp_path_factory, monkeypatch):
    """The PostgreSQL of another local cluster, with an ordinary role that owns two empty databases."""
    monkeypatch.setenv("TEST_DATABASE_PASSWORD", PASSWORD)
    with local_cluster(tmp_path_factory.mktemp("host")) as host:
        target = host.apply().target
        target.supervisor.stop("server-1")
        with postgres.connect(database.login(target.folder, target.ports.postgres, roles.ADMIN)) as admin:
            roles.ensure_role(admin, "shop", PASSWORD)
            for name in NAMES.values():
                admin.execute(sql.SQL("CREATE DATABASE {} OWNER shop").format(sql.Identifier(name)))
        yield {
            "host": "127.0.0.1",
            "port": target.ports.postgres,
            "user": "shop",
            "password": {"env": "TEST_DATABASE_PASSWORD"},
            "tls": "disable",
            "databases": NAMES,
        }


async def listed(client):
    return {each.id async for each in client.list_workflows()}


@pytest.mark.slow
async def test_a_dump_is_verified_and_restored_in_place_and_elsewhere(external, cluster, s3, tmp_path_factory):
    first_backup(cluster.apply(database={"external": external}, backup=s3.settings))
    login = cluster.database
    first = await start_batch(cluster, "first")
    assert "visibility is" in cluster.run("backup", "create").stdout
    await start_batch(cluster, "second")
    assert cluster.json("backup", "verify", "--quick")["ok"]

    def replaced():
        with postgres.connect(login, "visibility") as connection:
            return connection.execute(REPLACED).rowcount

    with killed_afterwards(cluster, "restore", "--yes"):
        wait_until(replaced, "the old tables to be set aside", PATIENCE)
    assert cluster.run("apply", expect=None).returncode, "half a database must not be served"
    with postgres.connect(login) as connection:
        # Wherever the kill fell, leave what one can: a sequence that no table owns yet.
        connection.execute("SET default_transaction_read_only = off")
        connection.execute("CREATE SEQUENCE IF NOT EXISTS buffered_events_id_seq")

    cluster.run("restore", "--yes")
    assert workflow_ids(login) == first
    await finish(cluster, first)
    cluster.run("restore", "--discard-replaced", "--yes")
    assert not replaced()
    client = await cluster.client()
    await eventually(lambda: listed(client), lambda found: found == first)
    cluster.run("down")

    with local_cluster(tmp_path_factory.mktemp("bundled"), backup=s3.settings) as bundled:
        bundled.run("restore", "--yes")
        assert workflow_ids(bundled.database) == first
        await finish(bundled, first)
        assert first_backup(bundled).kind == "physical"
