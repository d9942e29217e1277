"""Changes the servers one service and one pod at a time."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

from temporal_ops import terminal
from temporal_ops.adapters.kube import name_of
from temporal_ops.errors import Refused
from temporal_ops.targets.kubernetes import waiting
from temporal_ops.targets.kubernetes.site import Site


@contextmanager
def one_service_at_a_time(site: Site) -> Iterator[None]:
    """Holds back what the block does to the servers' Deployments, then lets it through in rolling order.

    A run that is killed leaves Deployments paused, which the next run sees and finishes.
    """
    before = {name_of(each): each["spec"] for each in site.servers() if each["spec"]["replicas"]}
    for name in before:
        _pause(site, name, True)
    try:
        yield
    except Exception:
        for each in site.servers():
            earlier = before.get(name_of(each), {})
            if each["spec"]["template"] == earlier.get("template") and not earlier.get("paused"):
                _pause(site, name_of(each), False)
        raise
    for name in map(name_of, site.deployments()):
        with terminal.working(f"Waiting for {name}"):
            _pause(site, name, False)
            waiting.settled(site.kube, "Deployment", name)


def refuse_split_ring(site: Site, transport: str) -> None:
    """Servers that disagree about TLS cannot talk to each other, so no roll can take them across."""
    wanted = [site.tls_secret("internode")] if transport == "mtls" else []
    for pod in site.server_pods():
        if wanted != [each["secret"]["secretName"] for each in pod["spec"]["volumes"] if each["name"] == "internode"]:
            raise Refused(
                "running servers cannot change cluster.transport or their internode Secret; "
                "run `temporal-ops down`, which keeps the data, and apply again"
            )


def restart(site: Site) -> None:
    stamp = {"annotations": {"kubectl.kubernetes.io/restartedAt": datetime.now(UTC).isoformat()}}
    with one_service_at_a_time(site):
        for each in site.servers():
            site.kube.patch("Deployment", name_of(each), {"spec": {"template": {"metadata": stamp}}})


def stop(site: Site) -> None:
    """Scales to nothing and keeps the objects, which say what the cluster was."""
    names = [name_of(each) for each in site.deployments()]
    with terminal.working("Stopping the servers"):
        for name in names:
            site.kube.patch("Deployment", name, {"spec": {"replicas": 0, "paused": None}})
        for name in names:
            waiting.settled(site.kube, "Deployment", name)


def _pause(site: Site, name: str, paused: bool) -> None:
    site.kube.patch("Deployment", name, {"spec": {"paused": paused or None}})
