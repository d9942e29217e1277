"""Installs, stops and deletes the PostgreSQL that is deployed with a cluster."""

import re
import time

from temporal_ops import terminal
from temporal_ops.adapters.helm import Values
from temporal_ops.adapters.kube import Object, is_ready, name_of
from temporal_ops.errors import OpsError
from temporal_ops.spec.model import Spec
from temporal_ops.targets.kubernetes import credentials, releases, values, waiting
from temporal_ops.targets.kubernetes.site import INSTANCE, Site

# Marks a Cluster that a restore has not finished.
DRAFT = "temporal-ops/draft"
_HIBERNATION = "cnpg.io/hibernation"
_HEALTHY = "Cluster in healthy state"
# Phases in which the operator makes no pod that could tell what is wrong.
_HOPELESS = re.compile("cannot proceed|unrecoverable|unable to create|invalid", re.IGNORECASE)
_PATIENCE_SECONDS = 120
_FAILURES_TOLERATED = 2


def installed_values(spec: Spec, site: Site) -> Values:
    """The spec's values, and what only the live cluster can tell."""
    installed = values.postgres_values(spec, site.settings)
    if recovery := site.recovery():
        installed["recovery"] = recovery
    if site.settings.postgres.mode == "bundled":
        values.annotate(installed, credentials.revision(spec, site, "secret-key"))
    return installed


def differences(spec: Spec, site: Site) -> list[str]:
    return releases.differences(site.kube, site.postgres, site.postgres.template(installed_values(spec, site)))


def install(site: Site, installed: Values) -> None:
    with terminal.working(f"Installing {site.postgres.name}"):
        releases.install(site.kube, site.postgres, installed, waiting.DEADLINE_SECONDS)


def wait_until_serving(site: Site) -> None:
    name = site.postgres.name
    with terminal.working("Waiting for PostgreSQL"):
        if site.settings.postgres.mode == "bundled":
            waiting.settled(site.kube, "StatefulSet", name)
        else:
            wait_until_healthy(site, site.cluster_name(site.recovery()))
        waiting.until(site.kube, "PostgreSQL", site.database_labels, lambda _: bool(site.ready_behind(name)))


def wait_until_healthy(site: Site, cluster: str, seconds: float = waiting.DEADLINE_SECONDS) -> None:
    """A commit waits for a standby, so the primary alone is not enough."""
    last_hopeful = time.monotonic()

    def is_healthy(pods: list[Object]) -> bool:
        nonlocal last_hopeful
        # The operator retries a failing bootstrap or recovery in new pods.
        failed = [pod for pod in pods if pod["status"]["phase"] == "Failed" and "job-name" in pod["metadata"]["labels"]]
        if len(failed) > _FAILURES_TOLERATED:
            raise OpsError(f"CloudNativePG cannot start the Cluster {cluster}{waiting.report(failed[-1:])}")
        status = (site.kube.get("Cluster", cluster) or {}).get("status", {})
        if not _HOPELESS.search(status.get("phase", "")):
            last_hopeful = time.monotonic()
        elif time.monotonic() - last_hopeful > _PATIENCE_SECONDS:
            raise OpsError(f"CloudNativePG says of {cluster}: {status['phase']}. {status.get('phaseReason', '')}")
        ready = sum(is_ready(pod) for pod in pods if pod["metadata"]["labels"].get("cnpg.io/podRole") == "instance")
        return status.get("phase") == _HEALTHY and ready == site.settings.postgres.instances

    waiting.until(site.kube, f"the Cluster {cluster}", {"cnpg.io/cluster": cluster}, is_healthy, seconds)


def clusters(site: Site) -> list[Object]:
    """CloudNativePG's: the present one, and those that restores have replaced."""
    return site.kube.find("Cluster", {INSTANCE: site.postgres.name}) if site.settings.postgres.mode != "bundled" else []


def stop(site: Site) -> None:
    with terminal.working("Stopping PostgreSQL"):
        site.kube.patch("StatefulSet", site.postgres.name, {"spec": {"replicas": 0}})
        for cluster in clusters(site):
            if DRAFT in cluster["metadata"]["labels"]:
                site.kube.delete("Cluster", name_of(cluster))
            else:
                site.kube.patch("Cluster", name_of(cluster), {"metadata": {"annotations": {_HIBERNATION: "on"}}})

        def has_stopped(pods: list[Object]) -> bool:
            for cluster in filter(_will_not_hibernate, clusters(site)):
                _stop_by_hand(site, name_of(cluster))
            return not pods

        waiting.until(site.kube, "PostgreSQL to stop", site.database_labels, has_stopped)


def _will_not_hibernate(cluster: Object) -> bool:
    """The operator hibernates only a healthy Cluster, and one that needs a restore seldom is."""
    status = cluster.get("status", {})
    reasons = [each["reason"] for each in status.get("conditions", []) if each["type"] == _HIBERNATION]
    return status.get("phase") != _HEALTHY and reasons in ([], ["WaitingForHealthy"])


def _stop_by_hand(site: Site, cluster: str) -> None:
    """The chart turns the operator's loop on again."""
    site.kube.patch("Cluster", cluster, {"metadata": {"annotations": {"cnpg.io/reconciliationLoop": "disabled"}}})
    for kind in ("Job", "Pod"):
        for each in site.kube.find(kind, {"cnpg.io/cluster": cluster}):
            site.kube.delete(kind, name_of(each))


def claims(site: Site) -> list[Object]:
    return site.kube.find("PersistentVolumeClaim", site.database_labels)


def delete(site: Site) -> None:
    site.postgres.uninstall()
    for cluster in clusters(site):
        site.kube.delete("Cluster", name_of(cluster))
        site.kube.delete("ObjectStore", site.postgres.name)
    for claim in claims(site):
        site.kube.delete("PersistentVolumeClaim", name_of(claim))
    waiting.until(site.kube, "the volumes to go", site.database_labels, lambda _: not claims(site))
