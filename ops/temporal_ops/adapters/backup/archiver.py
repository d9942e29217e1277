"""Uploads a data directory's WAL as PostgreSQL finishes each file."""

import secrets
from datetime import UTC, datetime
from pathlib import Path

from temporal_ops.adapters.backup import barman
from temporal_ops.adapters.backup.store import Store
from temporal_ops.adapters.files import write_whole
from temporal_ops.core.backup.config import RECEIPT

ARCHIVE_FILE = "temporal-ops-archive"


def archive_of(data: Path) -> str | None:
    """The name lives in the data directory, so a new or restored one never writes into an older one's archive."""
    file = data / ARCHIVE_FILE
    return file.read_text("utf-8") if file.exists() else None


def ship_ready(store: Store, data: Path) -> bool:
    """Upload the files that wait. False if none did."""
    status = data / "pg_wal" / "archive_status"
    if not (data / "postmaster.pid").exists():
        return False
    archive = archive_of(data)
    if archive is None:
        archive = f"{datetime.now(UTC):%Y%m%dT%H%M%S}-{secrets.token_hex(3)}"
        write_whole(data / ARCHIVE_FILE, archive)
    shipped = {file.stem for file in status.glob(f"*{RECEIPT}")}
    ready = {file.stem for file in status.glob("*.ready")}
    for name in shipped - ready:
        (status / f"{name}{RECEIPT}").unlink()
    # Strictly in order: a crash among parallel uploads would leave a gap, which no restore may pass.
    waiting = sorted(ready - shipped)
    for name in waiting:
        barman.archive_wal(store, archive, data / "pg_wal" / name, behind=len(waiting) > 1)
        (status / f"{name}{RECEIPT}").touch()
    return bool(waiting)
