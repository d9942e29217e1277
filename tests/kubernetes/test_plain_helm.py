"""The charts with no `temporal-ops` outside the cluster, on Helm 3."""

import asyncio
import base64
import json
import socket
import ssl
from datetime import timedelta

import pytest
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import padding, rsa
from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
from temporalio.client import Schedule, ScheduleActionStartWorkflow, ScheduleIntervalSpec, ScheduleSpec
from temporalio.service import RPCError

from temporal_ops.adapters import pki
from temporal_ops.adapters.command import CommandFailed
from temporal_ops.adapters.helm import chart_folder
from temporal_ops.adapters.waiting import wait_until
from tests.backups.s3 import KEYS
from tests.kubernetes.charts import HELM_3
from tests.kubernetes.installation import IMAGES, small
from tests.support.cluster import merged

pytestmark = pytest.mark.slow
POSTGRES = {"images": IMAGES, "cpu": "10m", "memory": "1Gi"}
TEMPORAL = {"images": IMAGES, "services": small(1), "cluster": {"shards": 4, "ui": False}}


@pytest.fixture(scope="module", autouse=True)
def _fetch_helm_3():
    HELM_3.path("helm")


def install(shop, chart, **changes):
    release, values = {"postgres": ("shop-postgres", POSTGRES), "temporal": ("shop", TEMPORAL)}[chart]
    arguments = ["upgrade", "--install", release, chart_folder(chart), "--timeout", "10m"]
    shop.helm(*arguments, program=HELM_3.path("helm"), values=merged(values, changes))


def refusal(shop, chart, **changes):
    job, container = {"postgres": ("shop-postgres-password", "password"), "temporal": ("shop-schema", "preflight")}[
        chart
    ]
    with pytest.raises(CommandFailed):
        install(shop, chart, **changes)
    return shop.kubectl("logs", f"job/{job}", "--container", container)


async def retention_days(client):
    described = await client.workflow_service.describe_namespace(DescribeNamespaceRequest(namespace=client.namespace))
    return described.config.workflow_execution_retention_ttl.ToTimedelta().days


async def test_install_change_uninstall_and_reinstall(fresh):
    orders = {"name": "orders", "retention": "3d", "searchAttributes": {"CustomerId": "Keyword"}}
    install(fresh, "postgres")
    install(fresh, "temporal", namespaces=[orders])
    assert "passed" in fresh.helm("test", "shop", "--logs", "--timeout", "10m", program=HELM_3.path("helm"))
    client = await fresh.client("orders")
    await client.start_workflow("Absent", id="survivor", task_queue="nobody")

    before = fresh.processes()
    install(fresh, "temporal", namespaces=[{**orders, "retention": "5d"}])
    assert await retention_days(client) == 5
    assert "fixed for life" in refusal(fresh, "temporal", cluster={"shards": 5})
    assert "1.30" in refusal(fresh, "temporal", cluster={"version": "1.30.10"})
    typo = {"frontend.rsp": [{"value": 1}]}
    assert "frontend.rps" in refusal(fresh, "temporal", dynamicConfig=typo)
    at_once = {f"matching.numTaskqueue{side}Partitions": [{"value": 4}] for side in ("Read", "Write")}
    assert "first" in refusal(fresh, "temporal", dynamicConfig=at_once)
    assert fresh.processes() == before

    secrets = [fresh.kube.secret(name) for name in ("shop-postgres", "shop-client-tls")]
    fresh.helm("uninstall", "shop", "shop-postgres", "--wait", "--cascade", "foreground")
    fresh.kube.delete("Secret", "shop-postgres")
    assert "restore the Secret" in refusal(fresh, "postgres")
    fresh.kube.put_secret("shop-postgres", "kubernetes.io/basic-auth", secrets[0], {})
    install(fresh, "postgres")
    install(fresh, "temporal", namespaces=[orders])
    assert [fresh.kube.secret(name) for name in ("shop-postgres", "shop-client-tls")] == secrets
    assert (await (await fresh.client("orders")).get_workflow_handle("survivor").describe()).id == "survivor"


def test_a_backup_is_verified_and_a_damaged_one_fails_its_job(bucket, fresh):
    fresh.kube.put_secret("s3", "Opaque", KEYS, {})
    keys = {name: {"secret": "s3", "key": bucket[name]["env"]} for name in ("accessKey", "secretKey")}
    backup = {**bucket, **keys, "destination": "s3://backups/helm", "verifySchedule": "0 0 29 2 *"}
    install(fresh, "postgres", backup=backup)
    install(fresh, "temporal", backup=backup, verification={"cpu": "10m"})
    fresh.kubectl("create", "job", "tonight", "--from", "cronjob/shop-backup")
    [taken] = fresh.wait_for_records("helm/catalog")
    fresh.kubectl("create", "job", "proof", "--from", "cronjob/shop-verify")
    [proof] = fresh.wait_for_records("helm/verifications")
    assert (proof["backup"], proof["failure"]) == (taken["id"], None)
    scratch = {"app.kubernetes.io/component": "verify"}
    wait_until(lambda: not fresh.kube.find("PersistentVolumeClaim", scratch), "the copy's volume to go", 180)

    largest = max(taken["files"], key=lambda file: file["size"])
    (fresh.rig.box.folder / "s3/backups/helm" / largest["key"]).write_bytes(bytes(largest["size"]))
    fresh.kubectl("create", "job", "disproof", "--from", "cronjob/shop-verify")
    fresh.kubectl("wait", "--for", "condition=Failed", "job/disproof", "--timeout", "300s")
    assert "truncated or corrupt" in fresh.kubectl("logs", "job/disproof", "--container", "verify")


def served_certificate(shop, folder):
    identity = shop.kube.secret("shop-client-tls")
    (folder / "client.pem").write_text(identity["tls.crt"] + identity["tls.key"])
    context = ssl.create_default_context(cadata=identity["ca.crt"])
    context.load_cert_chain(folder / "client.pem")
    with (
        socket.create_connection((shop.frontend(), 7233)) as plain,
        context.wrap_socket(plain, server_hostname="shop-frontend") as secured,
    ):
        return secured.getpeercert(binary_form=True)


async def test_a_certificate_that_is_due_is_renewed_and_served_with_no_restart(fresh, tmp_path):
    install(fresh, "postgres")
    install(fresh, "temporal")
    before, untouched = fresh.processes(), fresh.kube.secret("shop-client-tls")
    stored = fresh.kube.secret("shop-frontend-ca")
    names = [
        f"shop-frontend{suffix.format(fresh.namespace)}" for suffix in ("", ".{}", ".{}.svc", ".{}.svc.cluster.local")
    ]
    # Certificates are dated back an hour, so this one has used up three quarters of its life.
    old = pki.issue(pki.KeyPair(stored["tls.crt"], stored["tls.key"]), "old", names, timedelta(minutes=20))
    content = {"tls.crt": old.certificate, "tls.key": old.key, "ca.crt": stored["tls.crt"]}
    fresh.kube.put_secret("shop-frontend-tls", "kubernetes.io/tls", content, {})

    fresh.kubectl("create", "job", "tonight", "--from", "cronjob/shop-renewal")
    fresh.kubectl("wait", "--for", "condition=Complete", "job/tonight", "--timeout", "300s")
    assert "issued shop-frontend-tls: it is valid only until" in fresh.kubectl("logs", "job/tonight")
    renewed = ssl.PEM_cert_to_DER_cert(fresh.kube.secret("shop-frontend-tls")["tls.crt"])
    wait_until(lambda: served_certificate(fresh, tmp_path) == renewed, "the renewed certificate", 400)
    assert await retention_days(await fresh.client()) == 7
    assert (fresh.processes(), fresh.kube.secret("shop-client-tls")) == (before, untouched)


def encoded(data):
    data = json.dumps(data).encode() if isinstance(data, dict) else data
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


def own_certificates(shop):
    """Makes the three Secrets as the manual describes them, and returns the chart's `tls`."""
    servers, clients = pki.new_authority("servers"), pki.new_authority("clients")
    names = {"internode": "our-internode", "frontend": "our-frontend", "client": "shop-client-tls"}
    for role, authority in {"internode": servers, "frontend": clients, "client": clients}.items():
        leaf = pki.issue(authority, role, [f"shop-{role}"])
        content = {"tls.crt": leaf.certificate, "tls.key": leaf.key, "ca.crt": authority.certificate}
        shop.kube.put_secret(names[role], "kubernetes.io/tls", content, {})
    return {"source": "secrets", **{f"{role}Secret": name for role, name in names.items()}}


async def test_jwt_with_your_own_certificates_denies_a_caller_with_no_token_and_runs_schedules(fresh):
    key = rsa.generate_private_key(65537, 2048)
    modulus = key.public_key().public_numbers().n.to_bytes(256)
    key_set = {"keys": [{"kty": "RSA", "kid": "test", "alg": "RS256", "n": encoded(modulus), "e": "AQAB"}]}
    fresh.kube.create("ConfigMap", {"metadata": {"name": "keys"}, "data": {"keys.json": json.dumps(key_set)}})
    pods = {
        "extraVolumes": [{"name": "keys", "configMap": {"name": "keys"}}],
        "extraVolumeMounts": [{"name": "keys", "mountPath": "/keys"}],
    }
    install(fresh, "postgres")
    jwt = {"keySourceUris": ["file:///keys/keys.json"]}
    install(fresh, "temporal", cluster={"jwt": jwt}, pods=pods, tls=own_certificates(fresh))
    assert not fresh.kube.secret("shop-frontend-ca")
    fresh.kubectl("rollout", "status", "deployment/shop-frontend")

    with pytest.raises(RPCError, match="unauthorized"):
        await (await fresh.client()).count_workflows()
    signed = f"{encoded({'alg': 'RS256', 'kid': 'test'})}.{encoded({'sub': 'test', 'permissions': ['default:write']})}"
    token = f"{signed}.{encoded(key.sign(signed.encode(), padding.PKCS1v15(), hashes.SHA256()))}"
    client = await fresh.client(api_key=token)
    action = ScheduleActionStartWorkflow("Absent", id="tick", task_queue="nobody")
    schedule = await client.create_schedule(
        "ticks", Schedule(action, ScheduleSpec(intervals=[ScheduleIntervalSpec(timedelta(seconds=2))]))
    )
    async with asyncio.timeout(180):
        while not (await client.count_workflows("WorkflowType = 'Absent'")).count:
            await asyncio.sleep(1)
    assert (await schedule.describe()).info.num_actions
