"""One cluster's place in Kubernetes: its two releases, and the names and labels that the charts give its objects."""

import json
from dataclasses import dataclass
from typing import Any

from temporal_ops.adapters.helm import Release
from temporal_ops.adapters.kube import Kube, Object, is_ready
from temporal_ops.spec.kubernetes import KubernetesSettings

INSTANCE = "app.kubernetes.io/instance"
COMPONENT = "app.kubernetes.io/component"
VERSION = "app.kubernetes.io/version"
# Marks the Secrets that we made, which belong to no release.
GENERATED_FOR = "temporal-ops/generated-for"
# The order in which they roll.
SERVICES = ("history", "matching", "internal-frontend", "frontend", "worker")


def database_labels(release: str, mode: str) -> dict[str, str]:
    """On the pods and volume claims that hold the data."""
    if mode == "cloudnativepg":
        return {"temporal-ops/postgres": release}
    return {"app.kubernetes.io/name": "postgres", INSTANCE: release}


@dataclass(frozen=True)
class Site:
    name: str
    settings: KubernetesSettings
    kube: Kube

    @property
    def temporal(self) -> Release:
        return Release(self.name, "temporal", self.settings.context, self.settings.namespace)

    @property
    def postgres(self) -> Release:
        return Release(f"{self.name}-postgres", "postgres", self.settings.context, self.settings.namespace)

    @property
    def database_labels(self) -> dict[str, str]:
        return database_labels(self.postgres.name, self.settings.postgres.mode)

    def recovery(self) -> dict[str, Any] | None:
        """The postgres chart's `recovery`, if CloudNativePG's present Cluster came from a backup."""
        service = self.kube.get("Service", self.postgres.name) or {"metadata": {}}
        recovery: dict[str, Any] | None = json.loads(
            service["metadata"].get("annotations", {}).get("temporal-ops/recovery", "null")
        )
        return recovery

    def cluster_name(self, recovery: dict[str, Any] | None) -> str:
        """Of CloudNativePG's Cluster."""
        return f"{self.postgres.name}-{recovery['suffix']}" if recovery else self.postgres.name

    def tls_secret(self, role: str) -> str:
        """The Secret with the certificate of `internode`, `frontend` or `client`."""
        return getattr(self.settings.tls, f"{role}_secret") or f"{self.name}-{role}-tls"

    def deployments(self) -> list[Object]:
        """The servers in rolling order, then the rest."""
        order = {service: position for position, service in enumerate(SERVICES)}
        found = self.kube.find("Deployment", {"app.kubernetes.io/name": "temporal", INSTANCE: self.name})
        return sorted(found, key=lambda each: order.get(each["metadata"]["labels"][COMPONENT], len(order)))

    def servers(self) -> list[Object]:
        return [each for each in self.deployments() if each["metadata"]["labels"][COMPONENT] in SERVICES]

    def server_pods(self) -> list[Object]:
        pods = self.kube.find("Pod", {"temporal-ops/server": self.name})
        return [pod for pod in pods if pod["status"]["phase"] not in ("Failed", "Succeeded")]

    def ready_behind(self, service: str) -> list[Object]:
        """The pods to which a Service sends its traffic."""
        found = self.kube.get("Service", service)
        return [pod for pod in self.kube.find("Pod", found["spec"]["selector"]) if is_ready(pod)] if found else []
