"""Two Temporal hosts and a bundled PostgreSQL, air-gapped, over SSH. The tests share the cluster."""

import json
import re

import pytest
import yaml

from temporal_ops.adapters.command import CommandFailed
from tests.hosts import parity
from tests.hosts.support import changed_counts, hosts_cluster

pytestmark = pytest.mark.timeout(2400)

GROUPS = {"temporal_servers": {"h1": {}, "h2": {}}, "temporal_database": {"h1": {}}}
HOSTILE = "{{ lookup('pipe', 'id') }} {% if %} $(id) é \U0001f355 \"'\\"
SPEC = {
    "cluster": {"name": "it's {{ 1 + 1 }}", "pools": {"main": 7}},
    "namespaces": [{"name": "orders", "queues": [{"name": HOSTILE, "partitions": 2, "fairness": True}]}],
    "dynamicConfig": {
        # Unset, each target sizes it from its own memory.
        "history.hostLevelCacheMaxSize": [{"value": 9000}],
        "limit.blobSize.error": [{"value": 2097152}],
        "history.defaultActivityRetryPolicy": [{"value": {"BackoffCoefficient": 2.0, "MaximumAttempts": 0}}],
    },
}


@pytest.fixture(scope="module")
def shop():
    with hosts_cluster(GROUPS, **SPEC) as cluster:
        cluster.apply()
        yield cluster


def test_smoke_passes_with_mtls(shop):
    assert "TEMPORAL_TLS_CLIENT_CERT_PATH" in shop.json("env")
    shop.run("smoke", "--quick")


@pytest.mark.parametrize(
    ("port", "authority", "certificate", "admitted"),
    [
        (7243, "frontend", "server/frontend.pem", True),
        (7243, "frontend", None, False),
        (7234, "internode", "server/internode.pem", True),
        (7234, "internode", "ui/caller.pem", False),
        (6934, "internode", "ui/caller.pem", False),
    ],
)
def test_each_port_admits_only_its_own_certificates(shop, port, authority, certificate, admitted):
    if admitted:
        assert shop.handshake("h2", "h1", port, authority, certificate)
    else:
        with pytest.raises(CommandFailed, match="ALERT"):
            shop.handshake("h2", "h1", port, authority, certificate)


def test_a_second_run_changes_nothing_and_logs_no_secret(shop):
    before = shop.pids()
    log = shop.playbook("site", "--diff", "-vvv")
    assert changed_counts(log) == {"h1": 0, "h2": 0, "localhost": 0}
    assert shop.apply() == []
    assert shop.pids() == before
    log += "".join(host.shell("journalctl --no-pager") for host in shop.hosts.values())
    passwords = [file.read_text() for file in (shop.secrets / "passwords").glob("[!.]*")]
    assert len(passwords) == 3
    assert not [secret for secret in [*passwords, "PRIVATE KEY"] if secret in log]


def test_services_run_confined_under_their_own_users(shop):
    for name in ("postgres", "server", "ui", "exporter"):
        status = shop.hosts["h1"].shell(
            f"cd /proc/$(systemctl show --value -p MainPID temporal-{name}); stat -c 'User: %U' task; cat status"
        )
        facts = dict(re.findall(r"^(\w+):\s+(\S+)", status, re.MULTILINE))
        assert (facts["User"], facts["NoNewPrivs"], facts["Seccomp"]) == (f"temporal-{name}", "1", "2")
        assert int(facts["CapBnd"], 16) == 0


def test_the_exporter_reads_the_database_with_its_own_role(shop):
    shop.wait_for_metric("h1", 9233, r"^temporal_ops_database_size_bytes\S* [1-9]")


def test_one_spec_gives_the_same_server_settings_on_all_three_targets(shop, tmp_path):
    on_hosts = parity.on_host(shop.hosts["h2"], tmp_path)
    assert on_hosts["static"]["persistence"]["datastores"]["main"]["sql"]["maxConns"] == 7
    assert parity.with_whole_numbers(on_hosts) == parity.on_kubernetes(shop.document, tmp_path)
    assert parity.without_tls(on_hosts) == parity.without_tls(parity.on_local(shop.document, tmp_path))


def test_dynamic_config_arrives_as_written_and_restarts_nothing(shop):
    before = shop.pids()
    assert shop.apply(dynamicConfig={"frontend.rps": [{"value": 4800}]}) == ["SetDynamicConfig"]
    assert shop.pids() == before
    for host in shop.hosts.values():
        config = yaml.safe_load(host.shell("cat /etc/temporal/server/dynamic-config.yaml"))
        assert config["matching.enableFairness"][0]["constraints"]["taskQueueName"] == HOSTILE
        assert json.dumps(config["limit.blobSize.error"][0]["value"]) == "2097152"
        assert json.dumps(config["history.defaultActivityRetryPolicy"][0]["value"]["BackoffCoefficient"]) == "2.0"
        assert re.search(r"frontend\.rps.*4800", host.shell("journalctl -u temporal-server --no-pager -o cat"))


def test_a_file_changed_by_hand_is_drift(shop):
    file = "/etc/temporal/server/server.env"
    shop.hosts["h2"].shell(f"echo GOGC=50 >>{file}")
    try:
        assert f"{file} was changed on h2" in shop.run("plan", "--exit-code", expect=3).stdout
    finally:
        shop.hosts["h2"].shell(f"sed -i '$d' {file}")


# Last, because a server takes up to a minute to report the shards that it has given up.
def test_the_hosts_form_one_cluster(shop):
    shop.wait_for_one_ring(["h1", "h2"])
    status = shop.json("status")
    assert status["healthy"]
    assert {part["name"] for part in status["components"] if part["running"]} == {
        *(f"h1/temporal-{unit}" for unit in ("postgres", "server", "ui", "exporter")),
        *(f"h2/temporal-{unit}" for unit in ("server", "ui")),
    }
