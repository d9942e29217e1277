"""One server on somebody else's PostgreSQL, which is Debian's own package. The tests run in order."""

import pytest

from temporal_ops.adapters import conda, pki
from temporal_ops.targets.hosts.programs import dump_programs
from tests.hosts.backups import (
    MEMBERS,
    a_second_run_changes_nothing,
    finish,
    start_batch,
    started,
    verified_by_the_timer,
    with_store,
)
from tests.hosts.support import hosts_cluster

pytestmark = [pytest.mark.slow, pytest.mark.timeout(3600)]

PASSWORD = "it's {{ 1 }} $(id) \"é\\ %40#"
SETUP = f"""
CREATE ROLE shop LOGIN PASSWORD $text${PASSWORD}$text$;
CREATE DATABASE "shop-main" OWNER shop;
CREATE DATABASE "shop-lists" OWNER shop;
"""


@pytest.fixture(scope="module")
def shop():
    with hosts_cluster({"temporal_servers": {"h1": {}}}, ["db"], cluster={"ui": False}) as cluster:
        # Nothing can be fetched from inside the box.
        dump_programs(15).archive()
        conda.CondaProgram("pg-15", ("postgresql 15.*",)).path("pg_restore")
        database = cluster.hosts["db"]
        authority = pki.new_authority("the database team")
        served = pki.issue(authority, "db", [database.address])
        (cluster.folder / "database-ca.crt").write_text(authority.certificate)
        database.shell("apt-get update && apt-get install -y --no-install-recommends postgresql")
        database.shell("install -o postgres -m 600 /dev/stdin /etc/db.pem", stdin=served.certificate + served.key)
        database.shell("echo 'hostssl all shop all scram-sha-256' >>/etc/postgresql/15/main/pg_hba.conf")
        settings = (
            "listen_addresses '*'",
            "max_connections 500",
            "ssl_cert_file /etc/db.pem",
            "ssl_key_file /etc/db.pem",
        )
        database.shell(
            " && ".join([*(f"pg_conftool set {each}" for each in settings), "pg_ctlcluster 15 main restart"])
        )
        database.shell("runuser -u postgres -- psql -v ON_ERROR_STOP=1", stdin=SETUP)
        cluster.env["TEST_DATABASE_PASSWORD"] = PASSWORD
        del cluster.document["target"]["hosts"]["postgres"]
        external = {
            "host": database.address,
            "user": "shop",
            "password": {"env": "TEST_DATABASE_PASSWORD"},
            "caFile": "database-ca.crt",
            "databases": {"main": "shop-main", "visibility": "shop-lists"},
        }
        yield with_store(cluster).edit(database={"external": external})


def test_the_preflight_stops_before_any_server_starts(shop):
    with shop.edited(database={"external": {"databases": {"visibility": "shop-typo"}}}):
        assert "shop-typo" in shop.run("apply", "--yes", expect=2).stderr
    assert shop.pids() == {}


def test_it_serves(shop):
    shop.apply()
    shop.wait_for_metric("h1", 9233, r"^temporal_ops_database_size_bytes\S* [1-9]")


async def test_the_host_takes_a_dump_that_can_be_restored(shop):
    first = await start_batch(shop, "first")
    shop.playbook("backup")
    second = await start_batch(shop, "second")
    shop.run("restore", "--yes")
    assert await started(shop, first + second) == first
    await finish(shop, first)


def test_plain_ansible_sets_a_timer_that_verifies_the_dump(shop):
    def members():
        return shop.hosts["db"].shell("cd /; runuser -u postgres -- psql -At shop-main", stdin=MEMBERS)

    verified_by_the_timer(shop, "h1", lambda: shop.playbook("site"), members)


def test_a_second_run_changes_nothing_and_logs_no_password(shop):
    assert "%40#" not in a_second_run_changes_nothing(shop) + shop.hosts["h1"].shell("journalctl --no-pager")
