"""Runs one of the toolkit's commands in a Job, and waits for it."""

import secrets

from temporal_ops.adapters.kube import Object, name_of
from temporal_ops.errors import OpsError, Refused
from temporal_ops.targets.kubernetes import waiting
from temporal_ops.targets.kubernetes.site import COMPONENT, INSTANCE, Site

_LONGEST_SECONDS = 7 * 86400


def run(site: Site, purpose: str, template: Object) -> None:
    name = f"{site.name}-{purpose}-{secrets.token_hex(3)}"
    metadata = {"name": name, "labels": _labels(site)}
    template["metadata"]["labels"] |= _labels(site)
    site.kube.create("Job", {"metadata": metadata, "spec": {"backoffLimit": 0, "template": template}})

    def has_ended(pods: list[Object]) -> bool:
        return any(pod["status"]["phase"] in ("Succeeded", "Failed") for pod in pods)

    try:
        # Apart, because a pod that cannot be created or placed would otherwise be waited for as long as a restore.
        waiting.until(
            site.kube,
            f"the Job {name} to begin",
            {"job-name": name},
            lambda pods: has_ended(pods) or any(map(waiting.is_working, pods)),
        )
        waiting.until(
            site.kube, f"the Job {name}", {"job-name": name}, lambda pods: has_ended(pods) or not pods, _LONGEST_SECONDS
        )
        pods = site.kube.find("Pod", {"job-name": name})
        if refusals := list(filter(None, map(waiting.refusal, pods))):
            raise Refused(refusals[0])
        if not any(pod["status"]["phase"] == "Succeeded" for pod in pods):
            raise OpsError(f"the Job {name} failed{waiting.report(pods)}")
    finally:
        site.kube.delete("Job", name)


def end_backups(site: Site) -> None:
    """No backup, no verification, and no restore that a killed command left running, goes on after this."""
    for component in ("backup", "verify"):
        labels = _labels(site, component)
        site.kube.patch("CronJob", f"{site.name}-{component}", {"spec": {"suspend": True}})
        for job in site.kube.find("Job", labels):
            site.kube.delete("Job", name_of(job))
        waiting.until(site.kube, f"the {component} Jobs to end", labels, lambda pods: not pods)


def _labels(site: Site, component: str = "backup") -> dict[str, str]:
    return {INSTANCE: site.name, COMPONENT: component}
