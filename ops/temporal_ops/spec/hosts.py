"""Settings of the hosts target. Less `inventory`, they are key for key the roles' `temporal_hosts`."""

from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from temporal_ops.spec.base import Model, SpecPath, Text, shape
from temporal_ops.spec.programs import ServerSource
from temporal_ops.spec.secrets import SecretRef

PGDG_URL = "https://apt.postgresql.org/pub/repos/apt"
PGDG_KEY = "/usr/share/postgresql-common/pgdg/apt.postgresql.org.gpg"

_OneLine = Annotated[str, Field(pattern=shape(r"^[^\x00-\x1f]*$", "write one line, with no tab"))]
_Word = Annotated[str, Field(pattern=shape(r"^\S+$", "write one word, with no space"))]
_SettingName = Annotated[
    str, Field(pattern=shape(r"^[a-z][a-z0-9_.]*$", "a PostgreSQL setting is named like work_mem"))
]
_VariableName = Annotated[
    str, Field(pattern=shape(r"^[A-Za-z_][A-Za-z0-9_]*$", "a variable is named like HTTPS_PROXY"))
]

_FIXED_SETTINGS = {
    "an acknowledged write must survive a crash": ("fsync", "full_page_writes", "synchronous_commit"),
    "every login takes a SCRAM password, over TLS": ("password_encryption", "ssl", "ssl_cert_file", "ssl_key_file"),
    "the roles set it": (
        "archive_command",
        "archive_mode",
        "data_directory",
        "hba_file",
        "listen_addresses",
        "port",
        "synchronous_standby_names",
        "unix_socket_directories",
    ),
}
# Patroni takes these only from etcd and ignores a member's own value.
_PATRONI_SETTINGS = (
    "hot_standby",
    "max_locks_per_transaction",
    "max_prepared_transactions",
    "max_replication_slots",
    "max_wal_senders",
    "max_worker_processes",
    "track_commit_timestamp",
    "wal_keep_size",
    "wal_level",
    "wal_log_hints",
)


class HostPostgres(Model):
    """The bundled PostgreSQL, on the hosts of the group `temporal_database`."""

    source: Literal["apt", "controller"] = "apt"
    """Install from the PostgreSQL project's apt repository, or copy conda-forge's build from the controller."""
    repository: _Word = PGDG_URL
    """With `apt`: that repository, or a mirror of it."""
    signing_key: _Word = PGDG_KEY
    """With `apt`: the file on each host with the key that signs the repository."""
    failover: Literal["none", "patroni"] = "none"
    """`patroni` runs a leader and a synchronous standby, with etcd, on three or more hosts."""
    settings: dict[_SettingName, bool | int | float | _OneLine] = Field(default_factory=dict)
    """PostgreSQL settings. They win over our defaults."""

    @field_validator("settings")
    @classmethod
    def _may_be_set(cls, settings: dict[str, object]) -> dict[str, object]:
        for reason, names in _FIXED_SETTINGS.items():
            if fixed := [name for name in names if name in settings]:
                raise ValueError(f"remove {fixed[0]}: {reason}")
        if not isinstance(settings.get("max_connections", 0), int):
            raise ValueError("write max_connections as a whole number")
        return settings

    @model_validator(mode="after")
    def _settings_are_used(self) -> Self:
        if self.source != "apt" and (self.repository, self.signing_key) != (PGDG_URL, PGDG_KEY):
            raise ValueError("repository and signingKey are used only with `source: apt`")
        if self.failover == "patroni" and (taken := [name for name in _PATRONI_SETTINGS if name in self.settings]):
            raise ValueError(f"remove the setting {taken[0]}: Patroni manages it")
        return self


class RoleSettings(Model):
    secrets: SpecPath | None = None
    """Folder on the controller for the CAs and passwords. Unset: `.temporal-ops/<name>` beside the inventory."""
    server: ServerSource = ServerSource(source="release")
    """Each host downloads Temporal's release, unless `build` or `folder` sends the controller's binaries."""
    wheels: SpecPath | None = None
    """Folder on the controller with wheels of what the toolkit needs. Unset: each host asks its own package index."""
    postgres: HostPostgres = Field(default_factory=HostPostgres)
    frontend: Text | None = Field(None, pattern=shape(r"^\S+:\d+$", "write HOST:PORT"))
    """HOST:PORT of a load balancer before the frontends. Unset: commands call a frontend that is running."""
    environment: dict[_VariableName, SecretRef] = Field(default_factory=dict)
    """More environment variables for the servers and backups, such as the AWS_* credentials of an archive."""
    exporter: bool = True
    """Run the exporter on the first frontend host."""

    @field_validator("server", mode="before")
    @classmethod
    def _release_by_default(cls, given: object) -> object:
        return {"source": "release", **given} if isinstance(given, dict) else given


class HostsSettings(RoleSettings):
    """systemd services on the machines of an Ansible inventory."""

    inventory: SpecPath
    """The Ansible inventory, with the groups `temporal_servers` and `temporal_database`."""
