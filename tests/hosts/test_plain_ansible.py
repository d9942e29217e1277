"""The collection without a spec: services spread over hosts that download their programs. The tests run in order."""

import json
import re

import pytest
import yaml

from temporal_ops import assets
from temporal_ops.adapters.waiting import wait_until
from temporal_ops.spec.cluster import DEFAULT_VERSION
from tests.hosts import prometheus
from tests.hosts.apt_mirror import publish_postgres
from tests.hosts.support import changed_counts, hosts_cluster, publish_release, release_mirror

pytestmark = [pytest.mark.slow, pytest.mark.timeout(3600)]

GROUPS = {
    "temporal_servers": {
        "front": {"temporal_services": ["frontend", "worker"]},
        "back": {"temporal_services": ["history", "matching"]},
    },
    "temporal_database": {"back": {}},
    "temporal_monitoring": {"front": {}},
}


@pytest.fixture(scope="module")
def shop():
    with hosts_cluster(GROUPS) as cluster, release_mirror(cluster.box) as (folder, address):
        publish_release(folder, DEFAULT_VERSION)
        cluster.mirror = folder
        key = "/etc/apt/keyrings/mirror.asc"
        cluster.hosts["back"].shell(f"cat >{key}", stdin=publish_postgres(cluster.box, folder))
        postgres = {"source": "apt", "repository": address, "signingKey": key}
        cluster.edit(
            target={"hosts": {"server": {"source": "release", "mirror": address}, "postgres": postgres}},
            namespaces=[{"name": "orders"}],
            dynamicConfig={"frontend.RPS": [{"value": 4800}]},
        )
        front = cluster.hosts["front"]
        prometheus.install(front)
        front.shell("mkdir -p /etc/grafana/provisioning/dashboards")
        front.shell("systemd-run --unit grafana-server sleep infinity")
        yield cluster


def play(shop, name, *options, expect=0, **more):
    """With variables as a user would write them."""
    settings = shop.document["target"]["hosts"]
    variables = {
        "temporal_name": "shop",
        "temporal_backup": "none",
        "temporal_cluster": shop.document["cluster"],
        "temporal_hosts": {key: value for key, value in settings.items() if key != "inventory"},
        "temporal_namespaces": shop.document["namespaces"],
        "temporal_dynamic_config": shop.document["dynamicConfig"],
    }
    (shop.folder / "own.yml").write_text(yaml.safe_dump(variables | more))
    return shop.playbook(name, *options, variables="own.yml", expect=expect)


def test_check_mode_on_bare_hosts_shows_the_work_and_does_none(shop):
    output = play(shop, "site", "--check", "--diff")
    assert "+Description=Temporal server" in output
    assert not shop.secrets.exists()
    for host in shop.hosts.values():
        assert host.shell("ls -d /etc/temporal /opt/temporal 2>/dev/null || true") == ""


def test_a_download_with_the_wrong_checksum_is_not_installed(shop):
    checksums = shop.mirror / f"v{DEFAULT_VERSION}" / "checksums.txt"
    right = checksums.read_text()
    checksums.write_text(re.sub(r"[0-9a-f]{64}", "f" * 64, right))
    try:
        assert "did not match" in play(shop, "site", expect=2)
    finally:
        checksums.write_text(right)
    assert shop.hosts["front"].shell(f"ls -A /opt/temporal/server-{DEFAULT_VERSION}") == ""


def test_spread_services_form_a_cluster_that_matches_the_same_spec(shop):
    play(shop, "site")
    shop.run("smoke", "--quick")
    listening = {name: host.shell("ss -ltn") for name, host in shop.hosts.items()}
    assert [(":7233 " in ports, ":7234 " in ports) for ports in (listening["front"], listening["back"])] == [
        (True, False),
        (False, True),
    ]
    assert "/usr/lib/postgresql/" in shop.hosts["back"].shell("systemctl cat temporal-postgres")
    config = json.loads(shop.hosts["back"].shell("cat /etc/temporal/server/dynamic-config.yaml"))
    assert (config["frontend.RPS"], "frontend.rps" in config) == ([{"value": 4800}], False)
    assert config["system.enableRingpopTLS"] == [{"value": True, "constraints": {}}]
    assert set(changed_counts(play(shop, "site", "--check")).values()) == {0}


def test_prometheus_scrapes_every_target_and_has_the_rules(shop):
    def ask(path):
        return prometheus.ask(shop, "front", path)

    def healthy_jobs():
        return sorted(each["labels"]["job"] for each in ask("targets")["activeTargets"] if each["health"] == "up")

    wait_until(
        lambda: healthy_jobs() == ["temporal-ops-exporter", "temporal-server", "temporal-server"], "scrapes", 300
    )
    assert ask("rules")["groups"]


def test_the_boards_are_where_grafana_is_told_to_look(shop):
    """No Grafana runs here, only a unit of its name."""
    front = shop.hosts["front"]
    [provider] = yaml.safe_load(front.shell("cat /etc/grafana/provisioning/dashboards/temporal.yaml"))["providers"]
    boards = {board.name for board in (assets.bundle() / "dashboards/boards").iterdir()}
    assert set(front.shell(f"runuser -u nobody -- ls {provider['options']['path']}").split()) == boards
    assert front.shell("journalctl -u grafana-server --no-pager -o cat").count("Started") == 2


@pytest.mark.parametrize(
    ("variables", "said"),
    [
        ({"temporal_cluster": {"shards": 32}}, "fixed for life"),
        ({"temporal_cluster": {"shards": 16, "version": "1.30.10"}}, "1.30"),
        ({"temporal_dynamic_config": {"frontend.rpss": [{"value": 1}]}}, "frontend.rps"),
        ({"temporal_dynamic_config": {"matching.numTaskqueueWritePartitions": [{"value": 4}]}}, "artitions"),
    ],
)
def test_plain_users_get_the_guards(shop, variables, said):
    output = play(shop, "dynamic_config", expect=2, **variables)
    assert said in next(line for line in output.splitlines() if line.startswith("fatal:"))
    assert set(changed_counts(output).values()) == {0}


def test_a_host_that_fails_stops_the_roll(shop):
    before = shop.pids()
    first, second = "back", "front"
    fault = "/etc/systemd/system/temporal-server.service.d"
    shop.hosts[first].shell(
        f"mkdir {fault}; printf '[Service]\\nExecStart=\\nExecStart=/bin/false\\n' >{fault}/fault.conf"
    )
    with shop.edited(cluster={"logLevel": "warn"}):
        assert "keeps crashing" in shop.run("apply", "--yes", expect=1).stderr
    assert shop.pids()[second] == before[second]
    assert "warn" not in shop.hosts[second].shell("cat /etc/temporal/server/server.env")
    shop.hosts[first].shell(f"rm -r {fault}")
    shop.apply()
    assert shop.json("status")["healthy"]
    assert shop.pids()[second] == before[second]


def test_down_keeps_the_data_unless_told_otherwise(shop):
    data = "ls /var/lib/temporal-postgres/data/PG_VERSION 2>/dev/null || true"
    shop.run("down")
    assert shop.pids() == shop.pids("temporal-postgres") == {}
    assert shop.hosts["back"].shell(data)
    shop.run("down", "--delete-data", "--yes")
    assert not shop.hosts["back"].shell(data)
    assert "nothing is deployed yet" in shop.run("plan").stdout
