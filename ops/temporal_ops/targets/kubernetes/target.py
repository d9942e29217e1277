"""The Kubernetes target: the two Helm charts, and the steps that Helm has no words for."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import assert_never

from temporal_ops import terminal
from temporal_ops.adapters.files import to_yaml
from temporal_ops.adapters.helm import Values
from temporal_ops.adapters.kube import Kube, name_of
from temporal_ops.core import steps
from temporal_ops.core.dynamic_config import DynamicConfig, wanted_config
from temporal_ops.core.endpoints import Endpoints
from temporal_ops.core.observed import Deployment
from temporal_ops.spec.model import Spec
from temporal_ops.targets.kubernetes import (
    connection,
    credentials,
    database,
    jobs,
    lease,
    live_config,
    observation,
    releases,
    rollout,
    values,
    waiting,
)
from temporal_ops.targets.kubernetes.backups import VolumeBackups
from temporal_ops.targets.kubernetes.operator_backups import OperatorBackups
from temporal_ops.targets.kubernetes.secrets import refuse_other_mode
from temporal_ops.targets.kubernetes.site import GENERATED_FOR, Site
from temporal_ops.targets.kubernetes.store_check import refuse_wrong_store

# A hook's own deadline ends it first, which tells more than Helm's time-out.
_HOOK_MARGIN_SECONDS = 60
_LEFT_BY_DOWN = ("differs in spec.replicas", "differs in spec.suspend")


class KubernetesTarget:
    def __init__(self, spec: Spec) -> None:
        settings = spec.target.kubernetes
        assert settings, "chosen only for a spec that names this target"
        self.spec = spec
        self.site = Site(spec.name, settings, Kube(settings.context, settings.namespace))
        self._owns_database = spec.database.external is None
        by_operator = settings.postgres.mode == "cloudnativepg"
        self.backups = OperatorBackups(spec, self.site) if by_operator else VolumeBackups(spec, self.site)

    def render(self, dynamic_config: DynamicConfig) -> dict[str, str]:
        temporal = values.temporal_values(self.spec, self.site.settings, dynamic_config)
        # Better refused here than by whatever installs the values.
        self.site.temporal.template(temporal)
        files = {"values.yaml": f"# For the release {self.site.temporal.name} of helm/temporal.\n{to_yaml(temporal)}"}
        if self._owns_database:
            heading = f"# For the release {self.site.postgres.name} of helm/postgres. Install it first."
            files["postgres-values.yaml"] = (
                f"{heading}\n{to_yaml(values.postgres_values(self.spec, self.site.settings))}"
            )
        return files

    def observe(self) -> Deployment:
        site = self.site
        self._refuse_what_is_not_ours()
        outdated = self._temporal_differences(wanted_config(self.spec))
        if self._owns_database:
            outdated = database.differences(self.spec, site) + outdated
        outdated += [
            f"the Secret {name} differs from the spec's secrets" for name in credentials.stale(self.spec, site)
        ]
        servers = site.servers()
        outdated += [f"{name_of(each)} has not finished rolling" for each in servers if not waiting.is_settled(each)]
        if servers and not any(each["spec"]["replicas"] for each in servers):
            outdated = ["it is stopped", *(each for each in outdated if not each.endswith(_LEFT_BY_DOWN))]
        cluster = observation.deployed_cluster(site)
        return Deployment(
            version=cluster.get("version"),
            shards=cluster.get("shards"),
            cluster_name=cluster.get("name"),
            dynamic_config=live_config.read(site),
            components=tuple(observation.components(site, with_database=self._owns_database)),
            outdated=tuple(outdated),
        )

    def perform(self, step: steps.TargetStep) -> None:
        match step:
            case steps.Converge():
                self._converge(step.dynamic_config)
            case steps.SetDynamicConfig():
                live_config.replace(self.site, step.dynamic_config)
            case steps.RollServers():
                rollout.restart(self.site)
            case steps.Stop():
                jobs.end_backups(self.site)
                rollout.stop(self.site)
                if self._owns_database:
                    database.stop(self.site)
            case steps.DeleteData():
                self._delete_data()
            case _:
                assert_never(step)

    def connect(self) -> AbstractContextManager[Endpoints]:
        return connection.connect(self.spec, self.site)

    @contextmanager
    def lock(self) -> Iterator[None]:
        self._refuse_what_is_not_ours()
        self.site.kube.ensure_namespace()
        with lease.held(self.site.kube, f"{self.site.name}-temporal-ops"):
            yield

    def _refuse_what_is_not_ours(self) -> None:
        site = self.site
        releases.refuse_foreign(site.kube, site.temporal)
        if self._owns_database:
            releases.refuse_foreign(site.kube, site.postgres)
            refuse_other_mode(site.kube, site.postgres.name, site.settings.postgres.mode)

    def _converge(self, dynamic_config: DynamicConfig) -> None:
        site = self.site
        # First, because it refuses what Helm or Kubernetes would reject half way.
        self._temporal_differences(dynamic_config)
        rollout.refuse_split_ring(site, self.spec.cluster.transport)
        refuse_wrong_store(self.spec, site)
        site.kube.ensure_namespace()
        credentials.copy(self.spec, site)
        if self._owns_database:
            if database.differences(self.spec, site):
                database.install(site, database.installed_values(self.spec, site))
            database.wait_until_serving(site)
        config_changes = live_config.read(site) not in (None, dynamic_config)
        hook_seconds = site.settings.schema_deadline_seconds + _HOOK_MARGIN_SECONDS
        with rollout.one_service_at_a_time(site), terminal.working(f"Migrating the schema and installing {site.name}"):
            releases.install(site.kube, site.temporal, self._temporal_values(dynamic_config), hook_seconds)
        if config_changes:
            live_config.wait_until_loaded(site)
        if self.spec.backup and isinstance(self.backups, OperatorBackups) and not self.backups.has_any():
            # Its schedule would leave a new Cluster with no backup until tonight.
            with terminal.working("Taking the first backup"):
                self.backups.take(if_due=False)

    def _delete_data(self) -> None:
        site = self.site
        site.temporal.uninstall()
        owners = [site.name]
        if self._owns_database:
            database.delete(site)
            owners.append(site.postgres.name)
        # Last, because data that outlived its password could not be opened again.
        for owner in owners:
            for secret in site.kube.find("Secret", {GENERATED_FOR: owner}):
                site.kube.delete("Secret", name_of(secret))

    def _temporal_values(self, dynamic_config: DynamicConfig) -> Values:
        installed = values.temporal_values(self.spec, self.site.settings, dynamic_config)
        # `apply` reconciles namespaces itself, with a plan to confirm, so the chart's Job has nothing to do.
        installed["namespaces"] = []
        values.annotate(installed, credentials.revision(self.spec, self.site, "password"))
        if self._owns_database and (recovery := self.site.recovery()):
            installed["database"]["archive"] = self.site.cluster_name(recovery)
        return installed

    def _temporal_differences(self, dynamic_config: DynamicConfig) -> list[str]:
        release = self.site.temporal
        wanted = release.template(self._temporal_values(dynamic_config))
        # These follow the dynamic config, which is planned apart. A change to `backup` also shows in its CronJob.
        ignored = {"data.config.yaml", "data.backup.json"}
        return releases.differences(self.site.kube, release, wanted, ignored)
