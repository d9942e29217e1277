"""What is written to the store about each backup. Every later release must be able to read these."""

from datetime import datetime
from typing import Any

from pydantic import BaseModel, Field

FORMAT = 1


class StoredFile(BaseModel):
    key: str
    size: int
    sha256: str


class Identity(BaseModel):
    cluster_id: str
    cluster_name: str
    shards: int
    schemas: dict[str, str]


class WalRange(BaseModel):
    """The segments without which a physical backup is not consistent."""

    first: str
    last: str


class Manifest(BaseModel):
    """Written last: a backup without one does not exist."""

    format: int = FORMAT
    id: str
    archive: str
    """The folder in the store. Each data directory has its own, so a restored cluster never overwrites its past."""
    started: datetime
    finished: datetime
    """The instant that the backup holds."""
    seconds: float | None = None
    """How long it took, where we took it ourselves."""
    version: str
    postgres_major: int
    identity: Identity
    rows: dict[str, tuple[int, int]]
    """Rows by table, counted before and after the copy."""
    database_bytes: int
    files: list[StoredFile]
    wal: WalRange | None = None
    """None for a logical dump."""
    visibility_gap: float = 0.0
    """For a dump: seconds between the snapshots of the two databases."""
    source: str | None = None
    """For a dump: the host, port and name of the main database."""
    spec: dict[str, Any] = Field(default_factory=dict)
    dynamic_config: dict[str, Any] = Field(default_factory=dict)

    @property
    def kind(self) -> str:
        return "physical" if self.wal else "logical"

    @property
    def size(self) -> int:
        return sum(file.size for file in self.files)


class Verification(BaseModel):
    """The outcome of a backup's latest verification."""

    format: int = FORMAT
    backup: str
    time: datetime
    failure: str | None = None
    recovery_seconds: float | None = None
