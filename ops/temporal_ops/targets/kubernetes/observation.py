"""What the live objects say about a cluster."""

import json
from typing import Any

from temporal_ops.adapters.kube import is_ready, name_of
from temporal_ops.core.observed import Component
from temporal_ops.targets.kubernetes import waiting
from temporal_ops.targets.kubernetes.site import VERSION, Site


def deployed_cluster(site: Site) -> dict[str, Any]:
    """The `cluster:` subtree that the servers were given. In a half-done roll, the version is the oldest that runs."""
    servers = site.servers()
    if not servers:
        return {}
    container = next(each for each in servers[0]["spec"]["template"]["spec"]["containers"] if each["name"] == "server")
    given = next(each["value"] for each in container["env"] if each["name"] == "TEMPORAL_OPS_CLUSTER")
    cluster: dict[str, Any] = json.loads(given.replace("$$", "$"))
    versions = [pod["metadata"]["labels"][VERSION] for pod in site.server_pods()]
    cluster["version"] = min(versions or [cluster["version"]], key=lambda each: [int(part) for part in each.split(".")])
    return cluster


def components(site: Site, *, with_database: bool) -> list[Component]:
    groups = {name_of(each): each["spec"]["selector"]["matchLabels"] for each in site.deployments()}
    if with_database and site.kube.get("Service", site.postgres.name):
        groups = {site.postgres.name: site.database_labels, **groups}
    found = []
    for group, labels in groups.items():
        pods = [pod for pod in site.kube.find("Pod", labels) if pod["status"]["phase"] not in ("Succeeded", "Failed")]
        for pod in pods:
            detail = pod["metadata"]["labels"].get(VERSION, "") if is_ready(pod) else waiting.describe(pod)
            found.append(Component(name_of(pod), is_ready(pod), detail.partition("\n")[0]))
        if not pods:
            found.append(Component(group, False, "no pod"))
    return found
