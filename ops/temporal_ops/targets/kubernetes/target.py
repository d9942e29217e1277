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
    database,
    lease,
    live_config,
    observation,
    releases,
    rollout,
    values,
    waiting,
)
from temporal_ops.targets.kubernetes.site import GENERATED_FOR, Site

# A hook's own deadline ends it first, which tells more than Helm's time-out.
_HOOK_MARGIN_SECONDS = 60


class KubernetesTarget:
    def __init__(self, spec: Spec) -> None:
        settings = spec.target.kubernetes
        assert settings, "chosen only for a spec that names this target"
        self.spec = spec
        self.site = Site(spec.name, settings, Kube(settings.context, settings.namespace))
        self._owns_database = spec.database.external is None

    def render(self, dynamic_config: DynamicConfig) -> dict[str, str]:
        temporal = values.temporal_values(self.spec, self.site.settings, dynamic_config)
        files = {"values.yaml": f"# For the release {self.site.temporal.name} of helm/temporal.\n{to_yaml(temporal)}"}
        if self._owns_database:
            heading = f"# For the release {self.site.postgres.name} of helm/postgres. Install it first."
            files["postgres-values.yaml"] = f"{heading}\n{to_yaml(self._postgres_values())}"
        return files

    def observe(self) -> Deployment:
        site = self.site
        outdated = self._temporal_differences(wanted_config(self.spec))
        if self._owns_database:
            outdated = self._postgres_differences() + outdated
        if self._password_to_copy():
            outdated.append("the database's password differs from its copy in Kubernetes")
        outdated += [
            f"{name_of(each)} has not finished rolling" for each in site.servers() if not waiting.is_settled(each)
        ]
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
        self.site.kube.ensure_namespace()
        with lease.held(self.site.kube, f"{self.site.name}-temporal-ops"):
            yield

    def _converge(self, dynamic_config: DynamicConfig) -> None:
        site = self.site
        # First, because it refuses what Helm or Kubernetes would reject half way.
        self._temporal_differences(dynamic_config)
        rollout.refuse_split_ring(site, self.spec.cluster.transport)
        site.kube.ensure_namespace()
        if self._owns_database:
            if self._postgres_differences():
                with terminal.working(f"Installing {site.postgres.name}"):
                    releases.install(site.kube, site.postgres, self._postgres_values(), waiting.DEADLINE_SECONDS)
            database.wait_until_serving(site)
        if copy := self._password_to_copy():
            name, content = copy
            site.kube.put_secret(name, "Opaque", content, {GENERATED_FOR: site.name})
        config_changes = live_config.read(site) not in (None, dynamic_config)
        hook_seconds = site.settings.schema_deadline_seconds + _HOOK_MARGIN_SECONDS
        with rollout.one_service_at_a_time(site), terminal.working(f"Migrating the schema and installing {site.name}"):
            releases.install(site.kube, site.temporal, self._temporal_values(dynamic_config), hook_seconds)
        if config_changes:
            live_config.wait_until_loaded(site)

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
        if external := self.spec.database.external:
            # Servers read the password only when they start, so a new one has to roll them.
            secret = self.site.kube.get("Secret", values.password_place(self.spec, external)[0])
            annotations = installed.setdefault("pods", {}).setdefault("annotations", {})
            annotations["temporal-ops/password-revision"] = secret["metadata"]["resourceVersion"] if secret else ""
        return installed

    def _postgres_values(self) -> Values:
        return values.postgres_values(self.spec, self.site.settings)

    def _temporal_differences(self, dynamic_config: DynamicConfig) -> list[str]:
        release = self.site.temporal
        wanted = release.template(self._temporal_values(dynamic_config))
        ignored = {f"ConfigMap/{live_config.config_map(self.site)}"}
        return releases.differences(self.site.kube, release, wanted, ignored)

    def _postgres_differences(self) -> list[str]:
        release = self.site.postgres
        return releases.differences(self.site.kube, release, release.template(self._postgres_values()))

    def _password_to_copy(self) -> tuple[str, dict[str, str]] | None:
        """The Secret that an `env` or `file` reference calls for, unless it exists as such."""
        external = self.spec.database.external
        if external is None:
            return None
        name, key = values.password_place(self.spec, external)
        if external.password.secret:
            connection.secret_value(self.site, name, key)
            return None
        content = {key: external.password.read()}
        return None if self.site.kube.secret(name) == content else (name, content)
