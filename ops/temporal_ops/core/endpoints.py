"""How to reach a cluster from where the command runs."""

from dataclasses import dataclass, field
from pathlib import Path

from temporal_ops.spec.database import DatabaseNames, ExternalDatabase


@dataclass(frozen=True)
class ClientTls:
    ca_file: Path
    cert_file: Path
    key_file: Path
    server_name: str


@dataclass(frozen=True)
class DatabaseLogin:
    host: str
    port: int
    user: str
    password: str = field(repr=False)
    databases: DatabaseNames = field(default_factory=DatabaseNames)
    tls: str = "disable"
    ca_file: Path | None = None

    @classmethod
    def external(cls, database: ExternalDatabase, password: str) -> "DatabaseLogin":
        return cls(
            database.host, database.port, database.user, password, database.databases, database.tls, database.ca_file
        )


@dataclass(frozen=True)
class Endpoints:
    address: str
    """The frontend, as HOST:PORT."""
    tls: ClientTls | None = None
    database: DatabaseLogin | None = None
    """None where this machine cannot reach the database."""
    ui: str | None = None
    metrics: tuple[str, ...] = ()
    """The servers' own /metrics pages, where this machine reaches them."""
    lasting: bool = True
    """False when the addresses are tunnels that close with the connection."""
