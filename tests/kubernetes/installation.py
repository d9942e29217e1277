"""A cluster on the Kubernetes rig, driven through the command line as a user would."""

import json
import re
from contextlib import contextmanager

from temporalio.client import Client
from temporalio.runtime import Runtime, TelemetryConfig
from temporalio.service import TLSConfig

from temporal_ops.adapters.kube import Kube, is_leaving, name_of
from temporal_ops.adapters.waiting import wait_until
from temporal_ops.targets.kubernetes import waiting
from tests.rigs import images
from tests.rigs.kubernetes import CONTEXT
from tests.support.cluster import Cluster

IMAGES = {"toolkit": images.TOOLKIT, "registry": images.REGISTRY, "pullPolicy": "Never"}
SERVICES = ("history", "matching", "frontend", "worker")


def small(replicas):
    """Every pod has to fit on one node with two cores."""
    size = {"replicas": replicas, "cpu": "10m", "memory": "768Mi"}
    return {service: dict(size) for service in (*SERVICES, "internalFrontend")}


class Installation(Cluster):
    """Named `shop`, in a namespace of its own. Its methods work only inside the rig's network."""

    def __init__(self, rig, folder, namespace, replicas):
        super().__init__(folder, 0)
        self.rig, self.namespace, self.env = rig, namespace, rig.env
        settings = {
            "context": CONTEXT,
            "namespace": namespace,
            "images": IMAGES,
            "services": small(replicas),
            "postgres": {"cpu": "10m", "memory": "1Gi"},
            "verification": {"cpu": "10m"},
        }
        self.document = {"name": "shop", "target": {"kubernetes": settings}, "cluster": {"shards": 8}, "backup": "none"}
        self.edit()
        self.kube = Kube(CONTEXT, namespace)

    def configure(self, **settings):
        return self.edit(target={"kubernetes": settings})

    def kubectl(self, *arguments, **options):
        return self.rig.run("kubectl", "--namespace", self.namespace, *arguments, **options)

    def helm(self, *arguments, program="helm", values=None):
        source = [] if values is None else ["--values", "-"]
        return self.rig.run(program, "--namespace", self.namespace, *arguments, *source, stdin=json.dumps(values))

    def pods(self, component):
        found = self.kube.find("Pod", {"app.kubernetes.io/component": component})
        return [pod for pod in found if not is_leaving(pod)]

    def processes(self):
        """Each server pod's name and restart count."""
        pods = self.kube.find("Pod", {"temporal-ops/server": "shop"})
        return {name_of(pod): pod["status"]["containerStatuses"][0]["restartCount"] for pod in pods}

    def wait_for_exporter(self, *sources):
        """Until it has read these sources, and has failed on none."""
        address = self.pods("exporter")[0]["status"]["podIP"]
        scrape = ["exec", "deploy/shop-worker", "--", "wget", "-qO-", f"http://{address}:9090/metrics"]

        def all_are_up():
            found = dict(re.findall(r'^temporal_ops_source_up\{source="(.*)"\} (.*)$', self.kubectl(*scrape), re.M))
            return found.keys() >= set(sources) and set(found.values()) == {"1.0"}

        wait_until(all_are_up, f"the exporter to read {sources}", 300)

    def wait_for_records(self, folder, count=1):
        """Until the store has that many in a folder such as `external/catalog`. A failed verification ends it."""

        def records():
            for pod in self.pods("verify"):
                assert pod["status"]["phase"] != "Failed", waiting.describe(pod)
            return sorted((self.rig.box.folder / "s3/backups" / folder).glob("*.json"))

        wait_until(lambda: len(records()) >= count, f"{count} records in {folder}", 700)
        return [json.loads(file.read_text()) for file in records()]

    def frontend(self):
        return self.kube.get("Service", "shop-frontend")["spec"]["clusterIP"]

    async def client(self, namespace="default", identity="shop-client-tls", **options):
        """Through the Service, as an application would. `identity` is the Secret with the certificate to show."""
        tls = self.spec.cluster.transport == "mtls" and self._tls(identity)
        # The default runtime's threads may be outside the rig's network, and must never be started inside it.
        runtime = Runtime(telemetry=TelemetryConfig())
        return await Client.connect(f"{self.frontend()}:7233", namespace=namespace, tls=tls, runtime=runtime, **options)

    def _tls(self, identity):
        trusted = self.kube.secret("shop-client-tls")["ca.crt"].encode()
        if identity is None:
            return TLSConfig(trusted, "shop-frontend")
        own = self.kube.secret(identity)
        return TLSConfig(trusted, "shop-frontend", own["tls.crt"].encode(), own["tls.key"].encode())


@contextmanager
def installation(rig, folder, namespace, replicas=1):
    """Not yet applied. Afterwards its namespace is deleted, so that its pods stop taking CPU."""
    rig.create_namespace(namespace)
    installed = Installation(rig, folder, namespace, replicas)
    try:
        yield installed
    finally:
        print(installed.kubectl("get", "pods"), installed.kubectl("events", "--types", "Warning")[-3000:], sep="\n")
        rig.run("kubectl", "delete", "namespace", namespace, "--wait=false")
