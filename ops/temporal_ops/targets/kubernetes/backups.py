"""Backups of the bundled database: the agent runs in Jobs that mount its volume."""

from temporal_ops.adapters.kube import Object
from temporal_ops.core.backup.points import Point
from temporal_ops.errors import Refused, Unreachable
from temporal_ops.spec.model import Spec
from temporal_ops.spec.secrets import SecretRef
from temporal_ops.targets.kubernetes import credentials, database, jobs
from temporal_ops.targets.kubernetes.site import Site

_DATA = "/var/lib/postgresql/pgdata"


def run_scheduled_job(site: Site, arguments: list[str]) -> None:
    """What the chart's CronJob does, now."""
    scheduled = site.kube.get("CronJob", f"{site.name}-backup")
    if scheduled is None:
        raise Refused("backups are not set up in this cluster yet; run `temporal-ops apply`")
    if not site.ready_behind(site.postgres.name):
        raise Unreachable("PostgreSQL is not running; `temporal-ops apply` starts it")
    template = scheduled["spec"]["jobTemplate"]["spec"]["template"]
    template["spec"]["containers"][0]["args"] = arguments
    jobs.run(site, "backup", template)


class VolumeBackups:
    def __init__(self, spec: Spec, site: Site) -> None:
        self._spec, self._site = spec, site

    def read_secret(self, reference: SecretRef) -> str:
        return credentials.read(self._site, reference)

    def take(self, *, if_due: bool) -> None:
        run_scheduled_job(self._site, ["--if-due"] if if_due else [])

    def restore(self, point: Point) -> None:
        site = self._site
        credentials.copy(self._spec, site)
        database.install(site, database.installed_values(self._spec, site) | {"stopped": True})
        if not database.claims(site):
            template = self._workload()["volumeClaimTemplates"][0]
            metadata = {"name": self._claim, "labels": site.database_labels}
            site.kube.create("PersistentVolumeClaim", {"metadata": metadata, "spec": template["spec"]})
        self._on_volume("restore", *point.agent_arguments())

    def discard_replaced(self) -> None:
        self._on_volume("discard")

    @property
    def _claim(self) -> str:
        return f"data-{self._site.postgres.name}-0"

    def _workload(self) -> Object:
        found = self._site.kube.get("StatefulSet", self._site.postgres.name)
        if found is None or "initContainers" not in found["spec"]["template"]["spec"]:
            raise Refused("backups are not set up in this cluster yet; run `temporal-ops apply`")
        return dict(found["spec"])

    def _on_volume(self, command: str, *arguments: str) -> None:
        """The database's own pod, with only its archiver in it, doing something else."""
        site, template = self._site, self._workload()["template"]
        pod = template["spec"]
        [agent], [postgres] = pod.pop("initContainers"), pod["containers"]
        del agent["restartPolicy"]
        agent["command"] = ["temporal-ops", "backup-agent", command, "--data", _DATA, *arguments]
        for who, key in (("ADMIN", "superuser-password"), ("OWNER", "password")):
            source = {"secretKeyRef": {"name": site.postgres.name, "key": key}}
            agent["env"].append({"name": f"TEMPORAL_OPS_{who}_PASSWORD", "valueFrom": source})
        if running := site.ready_behind(site.postgres.name):
            # Only one node can mount the volume.
            pod["nodeName"] = running[0]["spec"]["nodeName"]
        else:
            agent["resources"] = postgres["resources"]
        pod["volumes"].append({"name": "data", "persistentVolumeClaim": {"claimName": self._claim}})
        pod |= {"containers": [agent], "restartPolicy": "Never"}
        jobs.run(site, command, template)
