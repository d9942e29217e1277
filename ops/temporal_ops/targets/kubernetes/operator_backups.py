"""Backups under CloudNativePG: its plugin copies and recovers, and our agent keeps the catalog."""

import secrets

from temporal_ops.adapters.kube import Object, name_of
from temporal_ops.core.backup.points import Point
from temporal_ops.errors import OpsError, Refused
from temporal_ops.spec.model import Spec
from temporal_ops.spec.secrets import SecretRef
from temporal_ops.targets.kubernetes import credentials, database, releases, waiting
from temporal_ops.targets.kubernetes.backups import run_scheduled_job
from temporal_ops.targets.kubernetes.secrets import ensure_password
from temporal_ops.targets.kubernetes.site import VERSION, Site

_LONGEST_SECONDS = 86400


class OperatorBackups:
    def __init__(self, spec: Spec, site: Site) -> None:
        self._spec, self._site = spec, site

    def read_secret(self, reference: SecretRef) -> str:
        return credentials.read(self._site, reference)

    def has_any(self) -> bool:
        labels = {"cnpg.io/cluster": self._site.cluster_name(self._site.recovery())}
        return any(_phase(each) == "completed" for each in self._site.kube.find("Backup", labels))

    def take(self, *, if_due: bool) -> None:
        """The operator keeps the schedule, so all that can be due is the first backup of a Cluster or a version."""
        site = self._site
        cluster = site.cluster_name(site.recovery())
        labels = {"cnpg.io/cluster": cluster, VERSION: self._spec.cluster.version}
        if if_due and any(_phase(each) == "completed" for each in site.kube.find("Backup", labels)):
            return
        # The first run opens the workflow by which the backup will be verified.
        run_scheduled_job(site, [])
        request = {
            "cluster": {"name": cluster},
            "method": "plugin",
            "pluginConfiguration": {"name": "barman-cloud.cloudnative-pg.io"},
            "target": "primary",
        }
        # One that outlived its Cluster would pass for a backup of the next Cluster of that name.
        metadata = {"generateName": f"{cluster}-", "labels": labels, "ownerReferences": [self._as_owner(cluster)]}
        name = name_of(site.kube.create("Backup", {"metadata": metadata, "spec": request}))

        def is_complete(_: list[Object]) -> bool:
            backup = site.kube.get("Backup", name) or {"status": {"phase": "failed", "error": "it was deleted"}}
            if _phase(backup) in ("failed", "walArchivingFailing"):
                raise OpsError(f"CloudNativePG's backup {name} failed: {backup['status'].get('error', _phase(backup))}")
            return _phase(backup) == "completed"

        waiting.until(site.kube, f"the Backup {name}", site.database_labels, is_complete, _LONGEST_SECONDS)
        run_scheduled_job(site, [])

    def _as_owner(self, cluster: str) -> Object:
        found = self._site.kube.get("Cluster", cluster)
        if found is None:
            raise OpsError(f"the Cluster {cluster} is gone; `temporal-ops restore` brings its data back")
        return {"apiVersion": found["apiVersion"], "kind": "Cluster", "name": cluster, "uid": found["metadata"]["uid"]}

    def restore(self, point: Point) -> None:
        """The new Cluster is built beside the release, which takes it over only once it is whole."""
        if point.backup.wal is None:
            raise Refused(f"backup {point.backup.id} is a logical dump, which CloudNativePG cannot recover from")
        site = self._site
        recovery = {
            "suffix": secrets.token_hex(3),
            "archive": point.backup.archive,
            "backupId": point.backup.id,
            "replay": point.replay,
            "time": point.time.isoformat() if point.time else "",
        }
        cluster = site.cluster_name(recovery)
        credentials.copy(self._spec, site)
        ensure_password(site.kube, site.postgres.name, "cloudnativepg")
        installed = database.installed_values(self._spec, site) | {"recovery": recovery}
        manifest = site.postgres.template(installed)
        releases.create_ahead(site.kube, site.postgres, manifest[f"ObjectStore/{site.postgres.name}"])
        manifest[f"Cluster/{cluster}"]["metadata"]["labels"][database.DRAFT] = "true"
        releases.create_ahead(site.kube, site.postgres, manifest[f"Cluster/{cluster}"])
        try:
            database.wait_until_healthy(site, cluster, _LONGEST_SECONDS)
            primary = (site.kube.get("Cluster", cluster) or {})["status"]["currentPrimary"]
            # These rows would lead a new server into the ring of the cluster that was backed up.
            site.kube.execute(primary, "postgres", ["psql", "temporal", "--command", "DELETE FROM cluster_membership"])
        except OpsError:
            site.kube.delete("Cluster", cluster)
            raise
        site.kube.patch("Cluster", cluster, {"metadata": {"labels": {database.DRAFT: None}}})
        database.install(site, installed)

    def discard_replaced(self) -> None:
        site = self._site
        if not site.ready_behind(site.postgres.name):
            raise Refused("only a running cluster tells which data is its own; run `temporal-ops apply` first")
        for name in set(map(name_of, database.clusters(site))) - {site.cluster_name(site.recovery())}:
            site.kube.delete("Cluster", name)


def _phase(backup: Object) -> str:
    return str(backup.get("status", {}).get("phase"))
