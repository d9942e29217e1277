"""`import` from the official chart's values."""

import json
from pathlib import Path

import pytest
import yaml

from temporal_ops.core.dynamic_config import Place, wanted_config
from temporal_ops.core.stranding import Reach
from temporal_ops.flows.check import load_spec
from tests.support.cluster import cli

OLD, NESTED = (Path(__file__).with_name("values") / name for name in ("old-layout.yaml", "subchart.yaml"))


def imported(folder, *arguments):
    done = cli("import", *arguments, "--json", cwd=folder)
    left_out = {item["what"]: item["why"] for item in json.loads(done.stdout)["left_out"]}
    return load_spec(folder / "cluster.yaml"), left_out


def test_the_old_layout(tmp_path):
    spec, left_out = imported(tmp_path, "--values", OLD, "--context", "prod")
    assert (spec.cluster.version, spec.cluster.shards, spec.cluster.transport) == ("1.29.1", 2048, "plaintext")
    assert (spec.cluster.pools.main, spec.cluster.pools.visibility) == (25, 8)
    external = spec.database.external
    assert (external.host, external.port, external.user, external.tls) == (
        "db.example.com",
        6432,
        "flows",
        "verify-full",
    )
    assert external.databases.visibility == "flows_visibility"
    services = spec.target.kubernetes.services
    assert (services.history.replicas, services.matching.replicas, services.matching.memory) == (5, 3, "3Gi")
    assert spec.namespaces[0].retention.days == 30
    assert spec.dynamic_config["history.defaultActivityRetryPolicy"][0].value == {"MaximumAttempts": 7}

    reach = Reach(wanted_config(spec), spec.cluster.version)
    assert [(reach.reads(at), reach.writes(at)) for at in (Place("orders", "mail"), Place())] == [(8, 4), (4, 4)]

    assert "did you mean frontend.rps?" in left_out["dynamicConfig.frontend.rsp"]
    assert {
        "the database password",
        "grafana",
        "server.config.persistence.default.sql.tls.caFile",
        "namespaces[fruit].retention",
        "dynamicConfig.limit.blobSize.error",
        "dynamicConfig.matching.numTaskqueueReadPartitions[taskQueue mail]",
    } <= left_out.keys()
    assert "in-the-clear" not in (tmp_path / "cluster.yaml").read_text() + str(left_out)


def test_the_new_layout_as_a_subchart_with_a_second_file(tmp_path):
    (tmp_path / "prod.yaml").write_text('platform: {temporal: {server: {image: {tag: 1.32.4}}, "odd\\nkey": 1}}')
    spec, left_out = imported(tmp_path, "--values", NESTED, "--values", "prod.yaml", "--context", "prod")
    cluster, external = spec.cluster, spec.database.external
    assert (cluster.version, cluster.shards, cluster.name, cluster.ui) == ("1.32.4", 64, "europe", False)
    assert (cluster.transport, cluster.jwt.key_source_uris) == ("mtls", ["https://login.example.com/keys"])
    assert (cluster.archival.destination, cluster.archival.region) == ("s3://histories/europe", "eu-west-1")
    assert (external.host, external.password.secret, external.password.key) == ("fd00::5", "temporal-db", "pw")
    assert {"the visibility store", "certificates", "platform.temporal.odd\nkey"} <= left_out.keys()


@pytest.mark.parametrize(
    ("values", "told"),
    [
        ({"replicaCount": 2}, "not values of the official chart"),
        ({"server": {"config": {"numHistoryShards": 8}}}, "give --server-version"),
        ({"server": {"image": {"tag": "1.22.4"}, "config": {"numHistoryShards": 8}}}, "not a release from 1.29"),
        ({"server": {"image": {"tag": "1.32.4"}, "config": {"numHistoryShards": "many"}}}, "cluster.shards"),
        ({name: {"server": {"config": {"numHistoryShards": 8}}} for name in "ab"}, "one of a, b with --subchart"),
    ],
)
def test_what_cannot_be_guessed_is_refused(tmp_path, values, told):
    (tmp_path / "values.yaml").write_text(yaml.safe_dump(values))
    assert told in cli("import", "--values", "values.yaml", "--local", cwd=tmp_path, expect=2).stderr
    assert not (tmp_path / "cluster.yaml").exists()


def test_a_spec_is_never_overwritten(tmp_path):
    (tmp_path / "cluster.yaml").write_text("name: mine\n")
    assert "exists already" in cli("import", "--values", OLD, "--local", cwd=tmp_path, expect=2).stderr
    assert (tmp_path / "cluster.yaml").read_text() == "name: mine\n"
