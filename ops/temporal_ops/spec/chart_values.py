"""The values of the two Helm charts. Their values.yaml and schemas are generated from these models."""

from typing import Literal

from pydantic import Field

from temporal_ops.spec.backup import Backup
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
    mode: Literal["bundled", "cloudnativepg"] = "bundled"
    """With no `host`: the `mode` of the postgres release."""
    archive: str = ""
    """With CloudNativePG, after a recovery: the name of the Cluster, under which it stores its backups."""
    port: Port = 5432
    """TCP port."""
    user: Text = "temporal"
    """Role that owns both databases."""
    password_secret: str = ""
    """Secret with that role's password. Required with `host`."""
    password_key: Text = "password"
    """Key inside that Secret."""
    tls: Literal["", "verify-full", "require", "disable"] = ""
    """Empty: `verify-full` with `host`, `require` with CloudNativePG, and `disable` with the bundled database."""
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
    carried_keys: list[Text] = Field(default_factory=list)
    """Keys of dynamicConfig that only the other version reads during an upgrade. The schema Job lets them pass."""
    database: ChartDatabase = Field(default_factory=ChartDatabase)
    backup: Backup | None = None
    """As in a spec, with keys given as `{secret: NAME, key: KEY}`. The postgres release needs the same."""


class TemporalValues(ChartSettings, _SpecValues):
    """Values of the temporal chart."""


class Recovery(Model):
    suffix: str = Field(pattern=r"^[a-z0-9]{1,9}$")
    """Ends the name of the new Cluster. The one that it replaces is kept."""
    archive: Text
    """The folder in the destination that holds the backup."""
    backup_id: Text
    """The backup to start from."""
    replay: bool = True
    """Go on through the archived WAL."""
    time: str = ""
    """Where the replay stops. Empty: at the end of the archive."""


class PostgresValues(Postgres):
    """Values of the postgres chart."""

    images: CommonImages = Field(default_factory=CommonImages)
    pods: Placement = Field(default_factory=Placement)
    network_policy: bool = True
    """Admit only pods labelled `temporal-ops/database: <this release>`, as the temporal chart's are."""
    backup: Backup | None = None
    """Where WAL is archived, as in a spec. The temporal release needs the same."""
    recovery: Recovery | None = None
    """With CloudNativePG: start a new Cluster from a backup. `temporal-ops restore` sets it; keep it afterwards."""
    stopped: bool = False
    """Run no pod of the bundled database, so that a backup can be restored into its volume."""
