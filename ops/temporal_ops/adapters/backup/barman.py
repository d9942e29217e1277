"""barman-cloud, which writes base backups and WAL in the format that CloudNativePG also reads and writes."""

import os
import re
import tempfile
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from temporal_ops.adapters import command, conda
from temporal_ops.adapters.backup.store import KEY_SECRET, Store
from temporal_ops.adapters.backup.tether import tethered
from temporal_ops.core.backup.records import WalRange
from temporal_ops.core.endpoints import DatabaseLogin

# Parts are restored side by side, and a folder's server holds each one in memory until it is whole.
_PART_SIZE = "256MB"
_RELEASE = "barman==3.20.1"


class _Barman(conda.CondaProgram):
    """barman is only on PyPI, and needs a newer Python than we do."""

    def _fill(self, folder: Path) -> None:
        super()._fill(folder)
        command.run([folder / "bin" / "python", "-m", "pip", "install", "--no-deps", _RELEASE], name="pip")


PROGRAM = _Barman("barman-3-20", ("python 3.13.*", "pip", "psycopg2", "python-dateutil", "boto3", "zstandard"))


@dataclass(frozen=True)
class BaseBackup:
    id: str
    wal: WalRange
    started: datetime
    finished: datetime


def archive_wal(store: Store, archive: str, file: Path) -> None:
    arguments = [*_arguments(store, "barman-cloud-wal-archive", archive), file]
    secret = store.environment.get(KEY_SECRET)
    command.run(arguments, env=store.environment, secrets=[secret] if secret else [])
    folder = "" if file.suffix == ".history" else f"{file.name[:16]}/"
    store.flush(f"{archive}/wals/{folder}{file.name}.zst")


def back_up(store: Store, archive: str, admin: DatabaseLogin, data: Path) -> None:
    """barman reads the data directory at the path that PostgreSQL reports, which may be relative to that folder."""
    arguments = [
        *_arguments(store, "barman-cloud-backup", archive),
        *("--immediate-checkpoint", "--max-archive-size", _PART_SIZE),
        *("--host", admin.host, "--port", str(admin.port), "--user", admin.user, "--dbname", "postgres"),
    ]
    # The backup's id is the local time.
    environment = {**os.environ, **store.environment, "PGPASSWORD": admin.password, "PGSSLMODE": admin.tls, "TZ": "UTC"}
    with tempfile.TemporaryDirectory(prefix="temporal-ops-backup-") as scratch:
        log = Path(scratch) / "log"
        with tethered(arguments, cwd=data, env=environment | {"TMPDIR": scratch}, log=log, stop="TERM") as barman:
            code = barman.wait()
        if code:
            raise command.CommandFailed("barman-cloud-backup", code, log.read_text("utf-8", "replace"))


def newest_complete(store: Store, archive: str) -> BaseBackup | None:
    for stored in reversed(store.objects(f"{archive}/base/")):
        if stored.name == "backup.info":
            info = dict(re.findall(r"^(\w+)=(.*)$", store.read(stored.key).decode(), re.MULTILINE))
            if info.get("status") == "DONE":
                needs = WalRange(first=info["begin_wal"], last=info["end_wal"])
                started, finished = (datetime.fromisoformat(info[time]) for time in ("begin_time", "end_time"))
                return BaseBackup(stored.key.split("/")[-2], needs, started, finished)
    return None


def _arguments(store: Store, program: str, archive: str) -> list[str | Path]:
    options = {
        "--endpoint-url": store.endpoint,
        "--encryption": store.settings.encryption,
        "--sse-kms-key-id": store.settings.kms_key,
    }
    given = [f"{option}={value}" for option, value in options.items() if value]
    return [PROGRAM.path(program), "--zstd", *given, store.url, archive]
