"""Each fault strikes under load. `steady_load` fails the test if an acknowledged workflow never finishes."""

import asyncio
import errno
import os
import signal
import subprocess
from contextlib import suppress

import psycopg
import pytest
import requests
from temporalio.client import Client

from temporal_ops.adapters import postgres
from temporal_ops.adapters.waiting import wait_until
from temporal_ops.errors import Unreachable
from temporal_ops.targets.local import database
from tests.support.cluster import local_cluster
from tests.support.ledger import steady_load

WATCHED_PAIR = {"local": {"instances": 2, "monitoring": True}}


def alert_states(cluster, name):
    url = f"http://127.0.0.1:{cluster.target.ports.prometheus}/api/v1/alerts"
    alerts = requests.get(url, timeout=60).json()["data"]["alerts"]
    return {alert["state"] for alert in alerts if alert["labels"]["alertname"] == name}


async def fires(cluster, name):
    """With the rules as shipped, so this takes as long as the alert's own delay."""
    await asyncio.to_thread(wait_until, lambda: "firing" in alert_states(cluster, name), f"{name} to fire", 600)


async def clears(cluster, name):
    await asyncio.to_thread(wait_until, lambda: not alert_states(cluster, name), f"{name} to clear", 300)


async def recovers(ledger):
    """Work that was started after this call finishes."""
    mark = len(ledger.acknowledged)
    async with asyncio.timeout(240):
        while sum(name in ledger.finished for name in ledger.acknowledged[mark:]) < 10:
            await asyncio.sleep(0.2)


def report(fault, ledger):
    print(f"\n{fault}: {len(ledger.acknowledged)} acknowledged, all finished; slowest {ledger.longest_stall:.1f} s")


@pytest.fixture(scope="module")
def lone(tmp_path_factory):
    with local_cluster(tmp_path_factory.mktemp("lone")) as cluster:
        yield cluster.apply()


@pytest.mark.parametrize("victim", ["server-1", "postgres"])
async def test_a_killed_process_comes_back_by_itself(lone, victim):
    before = lone.pids()
    async with steady_load(await lone.client()) as ledger:
        await ledger.progresses()
        os.kill(before[victim], signal.SIGKILL)
        await recovers(ledger)
    after = lone.pids()
    assert [name for name in before if before[name] != after[name]] == [victim]
    report(f"{victim} killed", ledger)


@pytest.mark.slow
async def test_the_database_password_is_rotated(cluster):
    cluster.apply(target=WATCHED_PAIR, dynamicConfig=None)
    old = cluster.database
    async with steady_load(await cluster.client()) as ledger:
        (cluster.folder / "secrets/temporal-password").unlink()
        await asyncio.to_thread(cluster.apply)
        await recovers(ledger)
    assert postgres.answers(cluster.database)
    with pytest.raises(Unreachable, match="password"):
        postgres.answers(old)
    report("password rotated", ledger)


@pytest.mark.slow
async def test_one_of_two_servers_freezes(cluster):
    cluster.apply(target=WATCHED_PAIR)
    frozen = cluster.pids()["server-2"]
    client = await Client.connect(f"127.0.0.1:{cluster.target.server_ports[0].frontend.grpc}")
    async with steady_load(client, per_second=1) as ledger:
        os.kill(frozen, signal.SIGSTOP)
        try:
            await recovers(ledger)
            await fires(cluster, "TemporalServerProcessIsDown")
        finally:
            os.kill(frozen, signal.SIGCONT)
        await clears(cluster, "TemporalServerProcessIsDown")
        await recovers(ledger)
    report("one of two servers frozen", ledger)


@pytest.fixture
def small_disk(tmp_path):
    if os.geteuid() != 0:
        pytest.skip("mounting needs root")
    disk = tmp_path / "disk"
    disk.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=400m", "tmpfs", disk], check=True)
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def fill(file):
    with (
        file.open("ab", buffering=0) as ballast,
        pytest.raises(OSError, check=lambda error: error.errno == errno.ENOSPC),
    ):
        ballast.writelines(iter(lambda: bytes(1 << 16), None))


@pytest.mark.slow
async def test_the_disk_fills_and_is_freed(small_disk):
    with local_cluster(small_disk, target={"local": {"monitoring": True}}) as cluster:
        cluster.apply()
        # Prometheus must be able to tell, so it keeps a disk of its own.
        cluster.target.supervisor.stop("prometheus")
        subprocess.run(["mount", "-t", "tmpfs", "tmpfs", cluster.folder / "state/prometheus"], check=True)
        try:
            cluster.apply()
            async with steady_load(await cluster.client(), per_second=2) as ledger:
                admin = database.login(cluster.target.folder, cluster.target.ports.postgres, database.ADMIN)
                with suppress(psycopg.Error), postgres.connect(admin) as connection:
                    fill(small_disk / "ballast")
                    # What a busy cluster would do within moments: need its next WAL file.
                    for _ in range(20):
                        connection.execute("SELECT pg_logical_emit_message(true, 'test', ''), pg_switch_wal()")
                await fires(cluster, "TemporalIsUnreachable")
                (small_disk / "ballast").unlink()
                await recovers(ledger)
                await clears(cluster, "TemporalIsUnreachable")
        finally:
            subprocess.run(["umount", "--lazy", cluster.folder / "state/prometheus"], check=True)
    report("disk full", ledger)
