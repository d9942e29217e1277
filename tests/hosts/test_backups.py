"""Backups of a bundled PostgreSQL on hosts, against a real S3 server in the box. The tests run in order."""

import pytest

from tests.hosts.backups import restore_between_two_batches, start_batch, started, with_store
from tests.hosts.support import changed_counts, hosts_cluster

pytestmark = [pytest.mark.slow, pytest.mark.timeout(3600)]

GROUPS = {"temporal_servers": {"h1": {}}, "temporal_database": {"h1": {}}}


@pytest.fixture(scope="module")
def shop():
    with hosts_cluster(GROUPS, cluster={"ui": False}) as cluster:
        with_store(cluster).apply()
        yield cluster


async def test_a_restore_to_a_time_between_two_batches_gives_the_first(shop):
    await restore_between_two_batches(shop)
    replaced = "ls /var/lib/temporal-postgres"
    assert "data.replaced-" in shop.hosts["h1"].shell(replaced)
    shop.run("restore", "--discard-replaced", "--yes")
    assert shop.hosts["h1"].shell(replaced) == "data"


def test_a_second_run_changes_nothing_and_logs_no_key(shop):
    log = shop.playbook("site", "--diff", "-vvv")
    assert set(changed_counts(log).values()) == {0}
    assert shop.env["TEST_S3_SECRET"] not in log


async def test_a_lost_machine_comes_back_from_the_store_and_not_empty(shop):
    batch = await start_batch(shop, "before-the-loss")
    shop.run("backup", "create")
    shop.run("down", "--delete-data", "--yes")
    shop.secrets.rename(shop.secrets.with_name("lost"))
    assert "temporal-ops restore" in shop.run("apply", "--yes", expect=2).stderr
    shop.run("restore", "--yes")
    assert await started(shop, batch) == batch
    shop.run("smoke", "--quick")
