"""The root of cluster.yaml."""

from pathlib import Path
from typing import Any, Self

from pydantic import Field, PrivateAttr, ValidationInfo, field_validator, model_validator

from temporal_ops.spec.backup import NO_BACKUPS, Backup, OptionalBackup
from temporal_ops.spec.base import Model, refuse_repeats, shape
from temporal_ops.spec.cluster import Cluster
from temporal_ops.spec.database import Database
from temporal_ops.spec.dynamic_config import Entry
from temporal_ops.spec.hosts import HostsSettings
from temporal_ops.spec.kubernetes import KubernetesSettings
from temporal_ops.spec.local import LocalSettings
from temporal_ops.spec.namespaces import Namespace
from temporal_ops.spec.upgrade import Upgrade

_NAME = shape(
    r"^[a-z]([-a-z0-9]*[a-z0-9])?$",
    "this goes into DNS names, so use a-z, digits and inner hyphens, and begin with a letter",
)


class TargetChoice(Model):
    """Where the cluster runs: one of the three. Empty means local."""

    local: LocalSettings | None = None
    kubernetes: KubernetesSettings | None = None
    hosts: HostsSettings | None = None

    @model_validator(mode="before")
    @classmethod
    def _one_target(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        if len(given.keys() & cls.model_fields) > 1:
            raise ValueError("choose one of local, kubernetes and hosts")
        # A bare `kubernetes:` must not fall back to a local cluster.
        return {kind: {} if settings is None else settings for kind, settings in given.items()} or {"local": {}}


class Spec(Model):
    """One Temporal cluster on PostgreSQL."""

    name: str = Field(pattern=_NAME, max_length=30)
    """Names the cluster's folder, releases and services: lower-case letters, digits and hyphens."""
    target: TargetChoice = Field(default_factory=TargetChoice)
    cluster: Cluster = Field(default_factory=Cluster)
    namespaces: list[Namespace] = Field(default_factory=lambda: [Namespace(name="default")])
    """Namespaces to create and keep in step. Unset: one named `default`."""
    dynamic_config: dict[str, list[Entry]] = Field(default_factory=dict)
    """Temporal's dynamic config, in its own format. Entries here win over our defaults."""
    database: Database = Field(default_factory=Database)
    backup: OptionalBackup = None
    """On Kubernetes and hosts this is required: to run without backups, write `backup: none`."""
    upgrade: Upgrade = Field(default_factory=Upgrade)

    _folder: Path = PrivateAttr(default_factory=Path)

    @property
    def folder(self) -> Path:
        """Where the spec was read from."""
        return self._folder

    def with_version(self, version: str) -> Self:
        return self.model_copy(update={"cluster": self.cluster.model_copy(update={"version": version})})

    @field_validator("namespaces")
    @classmethod
    def _namespaces_differ(cls, namespaces: list[Namespace]) -> list[Namespace]:
        refuse_repeats((namespace.name for namespace in namespaces), "namespace")
        return namespaces

    @field_validator("backup")
    @classmethod
    def _target_can_back_up(cls, backup: Backup | None, info: ValidationInfo) -> Backup | None:
        target = info.data.get("target")
        if backup and backup.folder and target and (target.kubernetes or target.hosts):
            raise ValueError("only a local cluster can back up to a folder; write s3://BUCKET/PREFIX")
        return backup

    @model_validator(mode="after")
    def _production_names_its_backups(self, info: ValidationInfo) -> Self:
        """Only in a file that somebody wrote: a dump of the model leaves `none` out."""
        if info.context and (self.target.kubernetes or self.target.hosts) and "backup" not in self.model_fields_set:
            raise ValueError(
                "a cluster on Kubernetes or hosts must name its backups: add "
                f"`backup: {{destination: s3://BUCKET/PREFIX}}`, or `backup: {NO_BACKUPS}` to do without"
            )
        return self

    @model_validator(mode="after")
    def _remember_folder(self, info: ValidationInfo) -> Self:
        self._folder = (info.context or {}).get("folder", Path())
        return self
