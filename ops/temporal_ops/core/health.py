"""The state of the database and of the server, as the exporter reports it and the doctor judges it."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Table:
    database: str
    name: str
    heap_bytes: int
    index_bytes: int
    live_rows: int
    dead_rows: int
    index_bloat_bytes: int
    """Estimated from the indexes' sizes, row counts and key types."""


@dataclass(frozen=True)
class Replica:
    name: str
    lag_bytes: int
    lag_seconds: float


@dataclass(frozen=True)
class DatabaseHealth:
    sizes: dict[str, int]
    commits: dict[str, int]
    tables: list[Table]
    connections: int
    max_connections: int
    lock_waits: int
    longest_lock_wait: float
    blockers: list[int]
    """The process ids that the waiting sessions wait for."""
    oldest_transaction: float | None
    """None, like the replicas' lag, for a role outside pg_monitor."""
    transaction_id_age: int
    replicas: list[Replica]
    archive_failing: bool | None
    """None when WAL is not archived."""
    archived: float | None


@dataclass(frozen=True)
class ServerLoad:
    """The rise of the servers' counters over a few seconds."""

    seconds: float
    rejected: dict[str, float] = field(default_factory=dict)
    """Calls refused as over a limit, by service and cause."""
    database_calls: float = 0.0
    database_seconds: float = 0.0
