"""Two servers behind a balancer and three Patroni members, disturbed under steady load. The tests share the cluster."""

import asyncio
import json
import time

import pytest

from temporal_ops.adapters import server
from temporal_ops.adapters.command import CommandFailed
from temporal_ops.adapters.waiting import wait_until
from temporal_ops.spec.cluster import DEFAULT_VERSION
from tests.hosts import prometheus
from tests.hosts.backups import (
    MEMBERS,
    a_second_run_changes_nothing,
    bundled_sql,
    restore_between_two_batches,
    verified_by_the_timer,
    with_store,
)
from tests.hosts.support import hosts_cluster, wheels_with_patroni
from tests.support.ledger import steady_load
from tests.support.upgrades import under_upgrade_load

pytestmark = [pytest.mark.slow, pytest.mark.timeout(3600)]

PREVIOUS = "1.31.2"
SERVERS, DATABASES = ("s1", "s2"), ("d1", "d2", "d3")
GROUPS = {
    "temporal_servers": {name: {} for name in SERVERS},
    "temporal_database": {name: {} for name in DATABASES},
    "temporal_monitoring": {"lb": {}},
}
PATRONICTL = "/opt/temporal/toolkit/bin/patronictl -c /etc/temporal/postgres/patroni.yaml"
BALANCER = """
listen temporal
  mode tcp
  bind :7233
  timeout connect 2s
  timeout client 24h
  timeout server 24h
  retries 3
  option redispatch 1
  default-server check inter 1s fall 2 rise 1
"""


@pytest.fixture(scope="module")
def shop():
    settings = {"wheels": str(wheels_with_patroni()), "postgres": {"failover": "patroni"}, "exporter": False}
    spec = {"target": {"hosts": settings}, "cluster": {"version": PREVIOUS, "ui": False}}
    with hosts_cluster(GROUPS, **spec) as cluster:
        server.server_folder(DEFAULT_VERSION)
        balancer = cluster.hosts["lb"]
        members = "".join(f"  server {name} {cluster.hosts[name].address}:7233\n" for name in SERVERS)
        balancer.shell("apt-get update && apt-get install -y --no-install-recommends haproxy")
        balancer.shell("cat >/etc/haproxy/haproxy.cfg && systemctl restart haproxy", stdin=BALANCER + members)
        prometheus.install(balancer)
        cluster.apply(target={"hosts": {"frontend": f"{balancer.address}:7233"}})
        yield cluster


@pytest.fixture
async def client(shop):
    return await shop.client()


@pytest.fixture
def record(request, capsys):
    def print_figures(ledger):
        with capsys.disabled():
            print(
                f"\n{request.node.name}: {len(ledger.acknowledged)} workflows, longest stall "
                f"{ledger.longest_stall:.1f} s, {len(ledger.errors)} errors seen by callers"
            )

    return print_figures


def members(host):
    listed = host.shell(f"{PATRONICTL} list -f json")
    return {member["Member"]: (member["Role"], member["State"]) for member in json.loads(listed)}


def wait_for_full_strength(host):
    whole = [("Leader", "running"), ("Replica", "streaming"), ("Sync Standby", "streaming")]
    wait_until(lambda: sorted(members(host).values()) == whole, "a leader and two standbys", 600)


async def down_alerts_become(shop, **states):
    """By server. The rules are as shipped, so firing takes the alert's own five minutes."""
    wanted = {f"{shop.hosts[name].address}:9232": state for name, state in states.items()}

    def reached():
        time.sleep(2)
        alerts = prometheus.ask(shop, "lb", "alerts")["alerts"]
        down = [each for each in alerts if each["labels"]["alertname"] == "TemporalServerProcessIsDown"]
        return {each["labels"]["instance"]: each["state"] for each in down} == wanted

    await asyncio.to_thread(wait_until, reached, f"the alerts to be {states or 'clear'}", 600)


async def test_an_upgrade_by_one_minor_fails_no_workflow(shop, client, record):
    shop.edit(cluster={"version": DEFAULT_VERSION}, upgrade={"via": [PREVIOUS]})
    async with under_upgrade_load(client) as ledger:
        await asyncio.to_thread(shop.run, "upgrade", "--yes", "--soak", "5s")
    record(ledger)
    for name in SERVERS:
        host = shop.hosts[name]
        assert DEFAULT_VERSION in host.shell("/proc/$(systemctl show --value -p MainPID temporal-server)/exe --version")
        assert PREVIOUS in host.shell(f"/opt/temporal/server-{PREVIOUS}-built/temporal-server --version")


async def test_a_rolling_restart_fails_no_workflow(shop, client, record):
    before = shop.pids()
    async with under_upgrade_load(client) as ledger:
        await asyncio.to_thread(shop.playbook, "restart")
    record(ledger)
    after = shop.pids()
    assert [name for name in SERVERS if after[name] != before[name]] == list(SERVERS)


async def test_a_server_that_loses_power_rejoins_by_itself(shop, client, record):
    victim = shop.hosts["s1"]
    async with steady_load(client, per_second=3, patience=600) as ledger:
        await asyncio.to_thread(victim.cut_power)
        await asyncio.to_thread(shop.wait_for_metric, "s2", 9232, r"^numshards_gauge\S* 16$")
        await ledger.progresses(seconds=600)
        # The test of a cut cable waits for the same alert to fire.
        await down_alerts_become(shop, s1="pending")
        victim.power_on()
        await asyncio.to_thread(victim.wait_until_booted)
        await asyncio.to_thread(shop.wait_for_one_ring, SERVERS)
        await down_alerts_become(shop)
        await ledger.progresses(seconds=600)
    record(ledger)


async def test_a_server_that_was_cut_off_raises_its_alert_and_rejoins_by_itself(shop, client, record):
    await down_alerts_become(shop)
    async with steady_load(client, per_second=3, patience=600) as ledger:
        shop.hosts["s2"].set_cable(plugged=False)
        try:
            await asyncio.to_thread(shop.wait_for_metric, "s1", 9232, r"^numshards_gauge\S* 16$")
            await ledger.progresses(seconds=600)
            await down_alerts_become(shop, s2="firing")
        finally:
            shop.hosts["s2"].set_cable(plugged=True)
        await asyncio.to_thread(shop.wait_for_one_ring, SERVERS)
        await down_alerts_become(shop)
        await ledger.progresses(seconds=600)
    record(ledger)


async def test_certificates_are_renewed_with_no_restart_and_no_error(shop, client, record):
    before = shop.pids(), shop.pids("temporal-postgres")
    served = {name: shop.served_serial(name) for name in SERVERS}
    for name in SERVERS:
        shop.age_certificate("frontend", name)
        shop.age_certificate("internode", name)
    assert "new certificates" in shop.run("plan").stdout

    def renewed():
        return all(shop.served_serial(name) != serial for name, serial in served.items())

    async with under_upgrade_load(client) as ledger:
        await asyncio.to_thread(shop.apply)
        await asyncio.to_thread(wait_until, renewed, "the new certificates to be served", 300)
    record(ledger)
    assert (shop.pids(), shop.pids("temporal-postgres")) == before


async def test_every_acknowledged_start_outlives_the_database_leader(shop, client, record):
    await asyncio.to_thread(wait_for_full_strength, shop.hosts["d1"])
    roles = {role: shop.hosts[name] for name, (role, _) in members(shop.hosts["d1"]).items()}
    leader, standby = roles["Leader"], roles["Sync Standby"]
    before = shop.pids()
    async with steady_load(client, per_second=3, patience=600) as ledger:
        await ledger.progresses(10)
        await asyncio.to_thread(leader.cut_power)
        await asyncio.to_thread(wait_until, lambda: members(standby)[standby.name][0] == "Leader", "a failover", 600)
        await ledger.progresses(10, seconds=600)
        leader.power_on()
        await asyncio.to_thread(leader.wait_until_booted)
        await asyncio.to_thread(wait_for_full_strength, standby)
    record(ledger)
    assert shop.pids() == before


async def test_the_authorities_are_replaced_with_no_error_and_old_certificates_end(shop, client, record):
    leaked = "".join((shop.folder / "workers" / name).read_text() for name in ("client.crt", "client.key"))
    shop.hosts["s2"].shell("cat >/root/leaked.pem", stdin=leaked)
    assert shop.handshake("s2", "s1", 7243, "frontend", "/root/leaked.pem")
    shop.run("rotate-ca", "trust")
    assert "apply" in shop.run("rotate-ca", "switch", expect=2).stderr
    async with under_upgrade_load(client) as ledger:
        await asyncio.to_thread(shop.apply)
    record(ledger)
    async with under_upgrade_load(await shop.client()) as ledger:
        for stage in ("switch", "retire"):
            await asyncio.to_thread(shop.run, "rotate-ca", stage)
            await asyncio.to_thread(shop.apply)
    record(ledger)
    with pytest.raises(CommandFailed, match="ALERT"):
        shop.handshake("s2", "s1", 7243, "frontend", "/root/leaked.pem")


def test_a_database_host_that_lost_its_disk_is_rebuilt(shop):
    # The first host is the one that may found a database, so it has the most to get wrong.
    victim, witness = shop.hosts["d1"], shop.hosts["d2"]
    victim.shell("systemctl stop temporal-postgres temporal-etcd; rm -r /var/lib/temporal-{etcd,postgres}")
    shop.apply()
    wait_for_full_strength(witness)
    assert shop.json("status")["healthy"]


async def test_backups_can_be_turned_on_and_restored_to_a_time_after_a_change_of_leader(shop):
    host = shop.hosts["d1"]

    def change_leader():
        wait_for_full_strength(host)
        before = {role: name for name, (role, _) in members(host).items()}
        host.shell(f"{PATRONICTL} switchover --force --candidate {before['Sync Standby']}")
        wait_for_full_strength(host)
        assert members(host)[before["Sync Standby"]][0] == "Leader"

    with_store(shop).apply()
    await restore_between_two_batches(shop, change_leader)
    wait_for_full_strength(host)
    assert shop.json("backup", "list")["problems"] == []


def test_a_timer_on_a_server_without_the_database_verifies_the_newest_backup(shop):
    [leader] = [name for name, (role, _) in members(shop.hosts["d1"]).items() if role == "Leader"]
    verified_by_the_timer(shop, "s2", shop.apply, lambda: bundled_sql(shop.hosts[leader], MEMBERS))


def test_a_second_run_changes_nothing(shop):
    a_second_run_changes_nothing(shop)
