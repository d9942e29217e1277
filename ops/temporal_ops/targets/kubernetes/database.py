"""Starts, stops and deletes the PostgreSQL that is deployed with a cluster."""

from temporal_ops import terminal
from temporal_ops.adapters.kube import Object, is_ready, name_of
from temporal_ops.targets.kubernetes import waiting
from temporal_ops.targets.kubernetes.site import Site


def is_serving(site: Site) -> bool:
    name = site.postgres.name
    if site.settings.postgres.mode == "bundled":
        workload = site.kube.get("StatefulSet", name)
        return workload is not None and waiting.is_settled(workload) and bool(site.ready_behind(name))
    cluster = site.kube.get("Cluster", name) or {}
    # A commit waits for a standby, so the primary alone is not enough.
    instances = sum(map(is_ready, site.kube.find("Pod", site.database_labels)))
    healthy = cluster.get("status", {}).get("phase") == "Cluster in healthy state"
    return healthy and instances == cluster["spec"]["instances"] and bool(site.ready_behind(name))


def wait_until_serving(site: Site) -> None:
    with terminal.working("Waiting for PostgreSQL"):
        waiting.until(site.kube, "PostgreSQL", site.database_labels, lambda _: is_serving(site))


def stop(site: Site) -> None:
    name = site.postgres.name
    with terminal.working("Stopping PostgreSQL"):
        site.kube.patch("StatefulSet", name, {"spec": {"replicas": 0}})
        if site.settings.postgres.mode == "cloudnativepg":
            site.kube.patch("Cluster", name, {"metadata": {"annotations": {"cnpg.io/hibernation": "on"}}})
        waiting.until(site.kube, "PostgreSQL to stop", site.database_labels, lambda pods: not pods)


def claims(site: Site) -> list[Object]:
    return site.kube.find("PersistentVolumeClaim", site.database_labels)


def delete(site: Site) -> None:
    site.postgres.uninstall()
    if site.settings.postgres.mode == "cloudnativepg":
        site.kube.delete("Cluster", site.postgres.name)
    for claim in claims(site):
        site.kube.delete("PersistentVolumeClaim", name_of(claim))
    waiting.until(site.kube, "the volumes to go", site.database_labels, lambda _: not claims(site))
