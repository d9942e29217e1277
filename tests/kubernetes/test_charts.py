"""What the charts render, with no cluster."""

import json
from itertools import pairwise
from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from temporal_ops.adapters.command import CommandFailed
from temporal_ops.core.dynamic_config import wanted_config
from temporal_ops.core.upgrade_config import rolling_config
from temporal_ops.core.wiring import Wiring
from temporal_ops.flows.check import load_spec
from temporal_ops.spec.model import Spec
from temporal_ops.targets.kubernetes.values import temporal_values, without_empty_constraints
from tests.kubernetes.charts import BACKUP, EVERYTHING, HELM_3, REQUIRED, VARIANTS, objects, render
from tests.support.cluster import cli, merged

SPEC = {"name": "shop", "target": {"kubernetes": {"context": "none", **REQUIRED}}, "backup": "none"}


def server_environment(manifest, service="history"):
    container = manifest[f"Deployment/shop-{service}"]["spec"]["template"]["spec"]["containers"][0]
    return {each["name"]: each.get("value") for each in container["env"]}


def dynamic_config(manifest):
    return yaml.safe_load(manifest["ConfigMap/shop-dynamic-config"]["data"]["config.yaml"])


def rendered_values(folder, **changes):
    (folder / "cluster.yaml").write_text(yaml.safe_dump(merged(SPEC, changes)))
    cli("render", "--out", "out", cwd=folder)
    return {path.name: yaml.safe_load(path.read_text()) for path in (folder / "out").iterdir()}


@pytest.mark.parametrize("variant", VARIANTS)
def test_rendering_repeats_and_helm_3_agrees(variant):
    assert render(*VARIANTS[variant]) == render(*VARIANTS[variant])
    assert objects(*VARIANTS[variant], helm=HELM_3) == objects(*VARIANTS[variant])


@pytest.mark.parametrize(
    ("values", "named"),
    [
        ({"images": {"toolkit": ""}}, "task image"),
        ({"clusters": {}}, "clusters"),
        ({"cluster": {"version": 1.30}}, "version"),
        ({"services": {"history": {"replica": 3}}}, "replica"),
        ({"namespaces": [{"name": "a", "retention": "banana"}]}, "retention"),
        ({"namespaces": [{"name": "a", "queues": [{"name": "q", "partitions": 2}]}]}, "temporal-ops render"),
        ({"dynamicConfig": {"frontend.rps": 100}}, "frontend.rps"),
        ({"dynamicConfig": {"frontend.shutdownDrainDuration": [{"value": "1m"}]}}, "frontend needs 80 s"),
        ({"dynamicConfig": {"History.ShutdownDrainDuration": [{"value": 50}]}}, "history needs 70 s"),
        ({"backup": {"destination": "backups"}}, "s3://BUCKET"),
        ({"backup": {**BACKUP, "accessKey": {"env": "KEY"}}}, "{secret: NAME"),
        *(
            ({"backup": {**BACKUP, "verifySchedule": cron}}, "verifySchedule: Kubernetes' cron")
            for cron in ("0 5 * * 7", "0 5 L * *", "0 5 * * 1#2", "0 0 5 * * *")
        ),
        ({"database": {"host": "db"}}, "passwordSecret"),
        ({"tls": {"source": "secrets", "clientSecret": "c"}}, "internodeSecret"),
        ({"tls": {"source": "cert-manager"}, "cluster": {"transport": "plaintext"}}, "unused"),
        ({"ui": {"ingress": {"host": "ui.example.com"}}}, "uiClients"),
        ({"cluster": {"transport": "plaintext"}, "frontend": {"serviceType": "LoadBalancer"}}, "who may call"),
        ({"cluster": {"archival": {"destination": "file:///archive"}}}, "extraVolumeMounts"),
    ],
)
def test_wrong_values_are_refused_by_name(values, named):
    with pytest.raises(CommandFailed) as failure:
        render("temporal", values)
    assert named in failure.value.output


@pytest.mark.parametrize("values", [{}, EVERYTHING])
def test_wiring_fits_its_model(values):
    built = json.loads(server_environment(objects("temporal", values))["TEMPORAL_OPS_WIRING"])
    assert Wiring.model_validate(built).model_dump(exclude_unset=True) == built


def test_go_memory_limit_follows_the_container_and_yields_to_the_user():
    environment = server_environment(objects("temporal", {**EVERYTHING, "services": {"history": {"memory": "10Gi"}}}))
    assert (environment["GOMEMLIMIT"], environment["GOGC"]) == ("8192MiB", "100")


entries = st.lists(
    st.fixed_dictionaries(
        {
            "value": st.integers(0, 2**40) | st.booleans() | st.text("a1e: #'\"{$é\n", max_size=6),
            "constraints": st.sampled_from([{}, {"namespace": "no"}, {"namespace": "1e3", "shardID": 2097152}]),
        }
    ),
    min_size=1,
    max_size=3,
    unique_by=lambda entry: str(entry["constraints"]),
)


@settings(max_examples=20)
@given(
    st.dictionaries(st.sampled_from(["frontend.rps", "MATCHING.rps", "limit.blobSize.error"]), entries),
    st.sampled_from(["1.29.1", "1.30.10", "1.31.2", "1.32.4", "1.33.0"]),
    st.sampled_from(["mtls", "plaintext"]),
)
def test_chart_and_toolkit_build_the_same_dynamic_config(own, version, transport):
    shared = {"dynamicConfig": own, "cluster": {"version": version, "transport": transport}}
    configs = dynamic_config(objects("temporal", shared)), wanted_config(Spec.model_validate({**SPEC, **shared}))
    # As JSON, because in Python 2097152.0 equals 2097152.
    chart, toolkit = (json.dumps(without_empty_constraints(config), sort_keys=True) for config in configs)
    assert chart == toolkit


def test_the_workflow_cache_follows_historys_memory_in_chart_and_toolkit():
    size = {"services": {"history": {"memory": "1Gi"}}}
    spec = Spec.model_validate({**SPEC, "target": {"kubernetes": {**SPEC["target"]["kubernetes"], **size}}})
    for config in (dynamic_config(objects("temporal", size)), wanted_config(spec)):
        assert [entry["value"] for entry in config["history.hostLevelCacheMaxSize"]] == [8190]


def test_dynamic_config_and_namespaces_touch_no_pod():
    changes = {"dynamicConfig": {"frontend.rps": [{"value": 1}]}, "namespaces": [{"name": "a", "retention": "1d"}]}
    before, after = objects("temporal", {}), objects("temporal", changes)
    assert {key.partition("/")[0] for key in before if before[key] != after[key]} == {"ConfigMap"}


@pytest.mark.parametrize("variant", VARIANTS)
def test_early_hooks_need_no_ordinary_object(variant):
    manifest = objects(*VARIANTS[variant])
    early = {
        key: each
        for key, each in manifest.items()
        if "pre-install" in each["metadata"].get("annotations", {}).get("helm.sh/hook", "")
    }
    jobs = [each for key, each in early.items() if key.startswith("Job/")]
    assert jobs
    for job in jobs:
        pod = job["spec"]["template"]["spec"]
        volumes = pod.get("volumes", [])
        needed = {f"ConfigMap/{each['configMap']['name']}" for each in volumes if "optional" not in each["configMap"]}
        needed |= {f"ServiceAccount/{pod['serviceAccountName']}"} if "serviceAccountName" in pod else set()
        assert needed <= early.keys()
        assert job["spec"]["activeDeadlineSeconds"]
        assert "before-hook-creation" in job["metadata"]["annotations"]["helm.sh/hook-delete-policy"]


def test_the_chart_delivers_every_board_and_alert_and_scrapes_every_server():
    manifest = objects("temporal", EVERYTHING)
    dashboards = Path(__file__).parents[2] / "dashboards"

    def selected(kind, labels):
        found = [each for each in manifest.values() if each["kind"] == kind]
        return [each for each in found if labels.items() <= each["metadata"]["labels"].items()]

    boards = {
        name: text for each in selected("ConfigMap", {"grafana_dashboard": "1"}) for name, text in each["data"].items()
    }
    assert boards == {path.name: path.read_text() for path in (dashboards / "boards").iterdir()}
    [rules] = selected("PrometheusRule", {"release": "prometheus"})
    assert rules["spec"] == yaml.safe_load((dashboards / "rules/temporal.yaml").read_text())

    scraped = set()
    for monitor in selected("ServiceMonitor", {"release": "prometheus"}):
        [service] = selected("Service", monitor["spec"]["selector"]["matchLabels"])
        assert monitor["spec"]["endpoints"][0]["port"] in [port["name"] for port in service["spec"]["ports"]]
        for each in selected("Deployment", {}):
            if service["spec"]["selector"].items() <= each["spec"]["template"]["metadata"]["labels"].items():
                scraped.add(each["metadata"]["name"].removeprefix("shop-"))
    assert scraped == {"frontend", "internal-frontend", "history", "matching", "worker", "exporter"}


@pytest.mark.parametrize(("old", "new"), list(pairwise(["1.29.1", "1.30.10", "1.31.2", "1.32.4"])))
def test_the_schema_job_accepts_the_config_of_a_hop_in_both_directions(old, new, tmp_path):
    specs = [Spec.model_validate(SPEC).with_version(version) for version in (old, new)]
    config = rolling_config(*specs)
    for spec in specs:
        manifest = objects("temporal", temporal_values(spec, spec.target.kubernetes, config))
        assert dynamic_config(manifest).keys() == config.keys()
        (tmp_path / "cluster.yaml").write_text(manifest["ConfigMap/shop-schema"]["data"]["cluster.yaml"])
        assert load_spec(tmp_path / "cluster.yaml").cluster.version == spec.cluster.version


def verifying_pod(values):
    return objects("temporal", values)["CronJob/shop-verify"]["spec"]["jobTemplate"]["spec"]["template"]


def test_a_verification_gets_the_store_and_nothing_else_of_the_cluster():
    template = verifying_pod(EVERYTHING)
    pod = template["spec"]
    variables = [each for container in pod["initContainers"] + pod["containers"] for each in container.get("env", [])]
    assert {each["valueFrom"]["secretKeyRef"]["name"] for each in variables if "valueFrom" in each} == {"s3"}
    assert {kind for volume in pod["volumes"] for kind in volume} == {"name", "ephemeral", "emptyDir", "configMap"}
    assert "temporal-ops/database" not in template["metadata"]["labels"]
    assert (pod["automountServiceAccountToken"], pod.get("serviceAccountName")) == (False, None)

    keyless = {"destination": "s3://backups/shop", "verifySchedule": "0 5 * * *"}
    assert verifying_pod({"backup": keyless})["spec"]["serviceAccountName"] == "shop-server"
    assert "CronJob/shop-verify" not in objects("temporal", {"backup": {"destination": "s3://backups/shop"}})


@pytest.mark.parametrize(("own", "expected"), [({}, "2Ti"), ({"storage": "50Gi"}, "50Gi")])
def test_a_verification_has_as_much_room_as_the_database_unless_told(own, expected):
    target = {"kubernetes": {"postgres": {"storage": "2Ti"}, "verification": own}}
    spec = Spec.model_validate(merged(SPEC, {"target": target, "backup": BACKUP}))
    volumes = verifying_pod(temporal_values(spec, spec.target.kubernetes, {}))["spec"]["volumes"]
    [claim] = [each["ephemeral"]["volumeClaimTemplate"]["spec"] for each in volumes if "ephemeral" in each]
    assert claim["resources"]["requests"]["storage"] == expected


def test_only_a_change_of_store_restarts_the_bundled_database():
    def database(**changes):
        return objects("postgres", {"backup": BACKUP | changes})["StatefulSet/shop-postgres"]

    assert database(schedule="0 3 * * *", verifySchedule="0 4 * * *", keep="9d") == database()
    assert database(destination="s3://backups/other") != database()


def test_cloudnativepg_is_given_no_empty_placement():
    """The operator would replace its pods for ever."""
    assert "affinity" not in objects("postgres", {"mode": "cloudnativepg"})["Cluster/shop-postgres"]["spec"]
    pods = {"nodeSelector": {"pool": "data"}}
    assert (
        objects("postgres", {"mode": "cloudnativepg", "pods": pods})["Cluster/shop-postgres"]["spec"]["affinity"]
        == pods
    )


def test_render_writes_values_that_the_charts_accept(tmp_path):
    queue = {"name": "pizza", "partitions": 3, "rateLimit": 2}
    target = {"kubernetes": {"services": {"history": {"replicas": 30}}, "postgres": {"mode": "cloudnativepg"}}}
    files = rendered_values(tmp_path, namespaces=[{"name": "orders", "queues": [queue]}], target=target)

    temporal = objects("temporal", files["values.yaml"])
    assert dynamic_config(temporal)["matching.numTaskqueueReadPartitions"][0]["value"] == 3
    reconciled = yaml.safe_load(temporal["ConfigMap/shop-namespaces"]["data"]["cluster.yaml"])
    assert reconciled["namespaces"] == [{"name": "orders", "queues": [{"name": "pizza", "rateLimit": 2}]}]
    cluster = objects("postgres", files["postgres-values.yaml"])["Cluster/shop-postgres"]
    assert int(cluster["spec"]["postgresql"]["parameters"]["max_connections"]) > 36 * 15


def test_render_refers_to_an_external_password(tmp_path, monkeypatch):
    monkeypatch.setenv("SHOP_PASSWORD", "hunter2")
    files = rendered_values(tmp_path, database={"external": {"host": "db", "password": {"env": "SHOP_PASSWORD"}}})
    assert list(files) == ["values.yaml"]
    assert files["values.yaml"]["database"]["passwordSecret"] == "shop-credentials"
    assert "hunter2" not in render("temporal", files["values.yaml"])


def test_the_documented_values_are_short_and_valid():
    page = (Path(__file__).parents[2] / "docs/kubernetes.md").read_text()
    blocks = {block.splitlines()[0]: block.partition("```")[0] for block in page.split("```yaml\n")[1:]}
    temporal, postgres = blocks["# values.yaml"], blocks["# postgres-values.yaml"]
    assert len((temporal + postgres).splitlines()) <= 20
    assert objects("temporal", yaml.safe_load(temporal))["Deployment/shop-history"]["spec"]["replicas"] == 2
    assert "Cluster/shop-postgres" in objects("postgres", yaml.safe_load(postgres))
