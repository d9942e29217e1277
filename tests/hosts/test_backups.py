"""Backups of a bundled PostgreSQL on hosts, against a real S3 server in the box. The tests run in order."""

import asyncio
import itertools
import time
from contextlib import suppress

import pytest
from temporalio.service import RPCError

from temporal_ops.adapters.waiting import wait_until
from tests.hosts.backups import (
    MEMBERS,
    QUEUE,
    a_second_run_changes_nothing,
    bundled_sql,
    finish,
    restore_between_two_batches,
    started,
    verified_by_the_timer,
    with_store,
)
from tests.hosts.support import hosts_cluster
from tests.support.ledger import Echo

pytestmark = [pytest.mark.slow, pytest.mark.timeout(3600)]

GROUPS = {"temporal_servers": {"h1": {}}, "temporal_database": {"h1": {}}}
CURRENT_SEGMENT = "SELECT pg_walfile_name(pg_current_wal_lsn())"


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


def test_a_timer_verifies_the_newest_backup_and_goes_with_its_schedule(shop):
    host = shop.hosts["h1"]
    with shop.edited():
        verified_by_the_timer(shop, "h1", shop.apply, lambda: bundled_sql(host, MEMBERS))
        a_second_run_changes_nothing(shop)
        assert shop.json("plan")["steps"] == []
    shop.apply()
    assert host.shell("find /etc /var/cache -name '*verifier*'") == ""
    assert host.shell("find /proc -maxdepth 1 -user temporal-verifier") == ""
    # One that was cut short is not held against the backup.
    shop.run("backup", "list")


async def test_a_machine_lost_under_load_comes_back_from_the_store_and_not_empty(shop, capsys):
    host, client, acknowledged = shop.hosts["h1"], await shop.client(), {}

    async def keep_starting():
        for number in itertools.count():
            name = f"load-{number}"
            with suppress(RPCError):
                await client.start_workflow(Echo.run, name, id=name, task_queue=QUEUE)
                acknowledged[name] = time.monotonic()
            await asyncio.sleep(0.5)

    starter = asyncio.create_task(keep_starting())
    try:
        await asyncio.to_thread(wait_until, lambda: len(acknowledged) > 10, "some starts", 300)
        archived = set(acknowledged)
        segment = await asyncio.to_thread(bundled_sql, host, CURRENT_SEGMENT)
        store = shop.box.folder / "s3"
        await asyncio.to_thread(wait_until, lambda: any(store.rglob(f"{segment}.zst")), "its WAL to be archived", 300)
        # The worst moment is just before the next segment is due.
        await asyncio.sleep(25)
        lost_at = time.monotonic()
        await asyncio.to_thread(host.cut_power)
    finally:
        starter.cancel()
    host.fit_fresh_disk()
    host.power_on()
    host.wait_until_booted()
    shop.secrets.rename(shop.secrets.with_name("lost"))

    assert "temporal-ops restore" in shop.run("apply", "--yes", expect=2).stderr
    shop.run("restore", "--yes")
    survivors = await started(shop, acknowledged)
    assert archived <= set(survivors)
    await finish(shop, survivors)
    loss = lost_at - min((at for name, at in acknowledged.items() if name not in survivors), default=lost_at)
    with capsys.disabled():
        print(f"\n{len(survivors)} of {len(acknowledged)} workflows came back; the last {loss:.0f} s were lost")
    assert loss <= 60
    assert shop.json("plan")["steps"] == []


def test_a_backup_of_the_hosts_is_verified_on_the_controller(shop):
    before = shop.pids()
    shop.run("backup", "verify", "--quick")
    assert shop.json("backup", "list")["backups"][-1]["state"] == "verified"
    assert shop.pids() == before
