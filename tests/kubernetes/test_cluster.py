"""One cluster with the default mTLS and two pods of each service, on a real Kubernetes."""

import asyncio
import json
import os
import sys
from pathlib import Path

import pytest
from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
from temporalio.service import RPCError

from temporal_ops.adapters import server_metrics
from temporal_ops.adapters.kube import name_of
from temporal_ops.core.steps import RollServers
from temporal_ops.targets.kubernetes import database, waiting
from temporal_ops.targets.kubernetes.target import KubernetesTarget
from tests.kubernetes.charts import VARIANTS, render
from tests.kubernetes.installation import SERVICES, installation
from tests.rigs.box import unavailable
from tests.support.cluster import cli
from tests.support.ledger import steady_load


@pytest.fixture(scope="module")
def applied(rig, tmp_path_factory):
    with installation(rig, tmp_path_factory.mktemp("shop"), "shop", replicas=2) as installed:
        with rig.box.network():
            installed.apply()
        yield installed


@pytest.fixture
def shop(applied, inside):
    return applied


@pytest.fixture(scope="module")
def operators(rig):
    """The CRDs of cert-manager and Prometheus Operator, without their controllers."""
    folder = os.environ.get("TEMPORAL_OPS_TEST_CRDS")
    if not folder:
        unavailable("set TEMPORAL_OPS_TEST_CRDS to a folder with the CRDs of cert-manager and Prometheus Operator")
    rig.run("kubectl", "apply", "--server-side", "-f", Path(folder).absolute())
    rig.run("kubectl", "wait", "--for", "condition=Established", "crd", "--all", "--timeout", "300s")
    rig.create_namespace("temporal")


@pytest.mark.usefixtures("operators")
def test_every_object_passes_strict_validation(rig):
    # Kubernetes only warns of a pod template that the restricted profile will refuse.
    rig.run("kubectl", "label", "namespace", "temporal", "pod-security.kubernetes.io/warn=restricted")
    rig.run("kubectl", "--namespace", "temporal", "wait", "--for", "create", "serviceaccount/default")
    check = ["kubectl", "create", "--dry-run=server", "--validate=strict", "--warnings-as-errors", "-f", "-"]
    accepted = "".join(rig.run(*check, stdin=render(*variant)) for variant in VARIANTS.values())
    for kind in ("certificate.cert-manager.io", "servicemonitor.", "prometheusrule.", "ingress.", "statefulset."):
        assert kind in accepted


def test_the_installed_cluster_is_healthy_and_passes_smoke(shop):
    assert len(shop.processes()) == 8
    assert shop.json("status")["healthy"]
    shop.run("plan", "--exit-code")
    shop.run("smoke")


@pytest.mark.parametrize("identity", [None, "shop-internode-tls"])
async def test_only_a_client_certificate_opens_the_frontend(shop, identity):
    with pytest.raises((RuntimeError, RPCError)):
        await (await shop.client(identity=identity)).count_workflows()
    assert (await (await shop.client()).count_workflows()).count >= 0


def test_the_ui_works_and_is_closed_to_other_pods(shop):
    listed = shop.kubectl("exec", "deploy/shop-ui", "--", "wget", "-qO-", "http://127.0.0.1:8080/api/v1/namespaces")
    assert "default" in [each["namespaceInfo"]["name"] for each in json.loads(listed)["namespaces"]]
    address = shop.pods("ui")[0]["status"]["podIP"]
    fetch = f"wget -qO- http://{address}:8080/healthz 2>&1 || true"
    assert "refused" in shop.kubectl("exec", "deploy/shop-worker", "--", "sh", "-c", fetch)


def test_the_exporter_reads_the_database_and_the_frontend(shop):
    shop.wait_for_exporter("temporal", "database")


def test_the_doctor_sees_the_servers_own_metrics(shop):
    with KubernetesTarget(shop.spec).connect() as endpoints:
        assert len(endpoints.metrics) == 8
        assert server_metrics.read_counters(endpoints.metrics)["calls"] > 0


def test_connect_gives_a_command_the_cluster(shop):
    smoke = f'{Path(sys.executable).with_name("temporal-ops")} smoke --quick --address "$TEMPORAL_ADDRESS" && exit 7'
    cli("connect", "-f", shop.file, "--", "sh", "-c", smoke, env=shop.env, expect=7)


async def test_retention_and_dynamic_config_change_with_no_restart(shop):
    client = await shop.client()
    before = shop.processes()

    async def start(length):
        await client.start_workflow("Absent", id="x" * length, task_queue="nobody")

    await start(201)
    shop.apply(
        namespaces=[{"name": "default", "retention": "9d"}], dynamicConfig={"limit.maxIDLength": [{"value": 200}]}
    )
    with pytest.raises(RPCError, match="length"):
        await start(202)
    described = await client.workflow_service.describe_namespace(DescribeNamespaceRequest(namespace="default"))
    assert described.config.workflow_execution_retention_ttl.ToTimedelta().days == 9
    assert shop.processes() == before
    shop.run("plan", "--exit-code")


@pytest.mark.slow
def test_plan_sees_a_change_made_by_hand(shop):
    shop.kubectl("patch", "poddisruptionbudget", "shop-history", "--patch", '{"spec": {"maxUnavailable": 2}}')
    assert "shop-history differs in spec.maxUnavailable" in shop.run("plan", "--exit-code", expect=3).stdout
    before = shop.processes()
    shop.apply().run("plan", "--exit-code")
    assert shop.processes() == before


def test_a_second_operation_is_refused(shop):
    with KubernetesTarget(shop.spec).lock():
        assert "another operation" in shop.run("down", expect=2).stderr


async def test_a_rolling_restart_under_load_loses_nothing(shop):
    before = shop.processes()
    async with steady_load(await shop.client(), per_second=2) as ledger:
        await asyncio.to_thread(KubernetesTarget(shop.spec).perform, RollServers("test"))
        await ledger.progresses()
    assert not shop.processes().keys() & before
    print(f"{len(ledger.finished)} workflows, longest {ledger.longest_stall:.1f} s, errors {ledger.errors}")


async def test_deleting_any_one_pod_under_load_loses_nothing(shop):
    site = KubernetesTarget(shop.spec).site
    async with steady_load(await shop.client(), per_second=2) as ledger:
        for service in SERVICES:
            await asyncio.to_thread(shop.kubectl, "delete", "pod", name_of(shop.pods(service)[0]))
            await asyncio.to_thread(waiting.settled, site.kube, "Deployment", f"shop-{service}")
            await ledger.progresses()
        await asyncio.to_thread(shop.kubectl, "delete", "pod", "shop-postgres-0")
        await asyncio.to_thread(database.wait_until_serving, site)
        await ledger.progresses()
    print(f"{len(ledger.finished)} workflows, longest {ledger.longest_stall:.1f} s, errors {ledger.errors}")
