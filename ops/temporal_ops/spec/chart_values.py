"""The values of the two Helm charts. Their values.yaml and schemas are generated from these models."""

from typing import Literal

from pydantic import Field

from temporal_ops.spec.base import Model, Port, Text
from temporal_ops.spec.cluster import Cluster
from temporal_ops.spec.database import DatabaseNames
from temporal_ops.spec.dynamic_config import Entry
from temporal_ops.spec.kubernetes import ChartSettings, CommonImages, Placement, Postgres
from temporal_ops.spec.namespaces import Namespace


class ChartDatabase(Model):
    """Where PostgreSQL is. By default: the release `<this release>-postgres` of the postgres chart."""

    host: str = ""
    """Host of an external database. Both databases must exist and belong to the user."""
    port: Port = 5432
    """TCP port."""
    user: Text = "temporal"
    """Role that owns both databases."""
    password_secret: str = ""
    """Secret with that role's password. Required with `host`."""
    password_key: Text = "password"
    """Key inside that Secret."""
    tls: Literal["", "verify-full", "require", "disable"] = ""
    """Empty: `verify-full` with `host`, otherwise `disable`. Write `require` for CloudNativePG."""
    ca: str = ""
    """PEM text of the CA that signed the database's certificate. Empty: the image's CAs."""
    databases: DatabaseNames = Field(default_factory=DatabaseNames)


class _SpecValues(Model):
    cluster: Cluster = Field(default_factory=Cluster)
    namespaces: list[Namespace] = Field(default_factory=lambda: [Namespace(name="default")])
    """Namespaces that a Job creates and keeps in step. It never deletes one."""
    dynamic_config: dict[str, list[Entry]] = Field(default_factory=dict)
    """Temporal's dynamic config, in its own format. A change restarts no pod."""
    dynamic_config_defaults: bool = True
    """Add our tuned defaults after those entries. `temporal-ops render` writes them out and turns this off."""
    database: ChartDatabase = Field(default_factory=ChartDatabase)


class TemporalValues(ChartSettings, _SpecValues):
    """Values of the temporal chart."""


class PostgresValues(Postgres):
    """Values of the postgres chart."""

    images: CommonImages = Field(default_factory=CommonImages)
    pods: Placement = Field(default_factory=Placement)
    network_policy: bool = True
    """Admit only pods labelled `temporal-ops/database: <this release>`, as the temporal chart's are."""
