"""barman-cloud, which writes base backups and WAL in the format that CloudNativePG also reads and writes."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from io import BytesIO
from pathlib import Path

import zstandard

from temporal_ops.adapters import command, conda
from temporal_ops.adapters.backup.store import S3Address, Store
from temporal_ops.adapters.backup.tether import run_tethered
from temporal_ops.core.backup.records import WalRange
from temporal_ops.core.endpoints import DatabaseLogin
from temporal_ops.errors import OpsError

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


def archive_wal(store: Store, archive: str, file: Path, *, behind: bool) -> None:
    """We write barman's file ourselves where starting it for each would be too slow, and in a folder."""
    # Through a folder's S3 server, a crash would leave half a file under the final name.
    if behind or store.settings.folder:
        folder = "" if file.suffix == ".history" else f"{file.name[:16]}/"
        packed = zstandard.ZstdCompressor(write_checksum=True).compress(file.read_bytes())
        store.write(f"{archive}/wals/{folder}{file.name}.zst", BytesIO(packed))
        return
    with store.as_s3(f"{archive}/wals/") as address:
        arguments = [*_arguments(store, address, "barman-cloud-wal-archive", archive), file]
        run_tethered(arguments, cwd=file.parent, env=address.environment)


def back_up(store: Store, archive: str, admin: DatabaseLogin, data: Path) -> None:
    """barman reads the data directory at the path that PostgreSQL reports, which may be relative to that folder."""
    # The backup's id is the local time.
    environment = {"PGPASSWORD": admin.password, "PGSSLMODE": admin.tls, "TZ": "UTC"}
    bases = f"{archive}/base/"
    before = {stored.key for stored in store.objects(bases)}
    try:
        with store.as_s3(bases) as address:
            arguments = [
                *_arguments(store, address, "barman-cloud-backup", archive),
                *("--immediate-checkpoint", "--max-archive-size", _PART_SIZE),
                *("--host", admin.host, "--port", str(admin.port), "--user", admin.user, "--dbname", "postgres"),
            ]
            run_tethered(arguments, cwd=data, env=address.environment | environment)
    except OpsError:
        # In a store that is nearly full, these parts would leave no room for the WAL.
        with suppress(OpsError):
            store.delete(stored.key for stored in store.objects(bases) if stored.key not in before)
        raise


def newest_complete(store: Store, archive: str) -> BaseBackup | None:
    for stored in reversed(store.objects(f"{archive}/base/")):
        if stored.name == "backup.info":
            info = dict(re.findall(r"^(\w+)=(.*)$", store.read(stored.key).decode(), re.MULTILINE))
            if info.get("status") == "DONE":
                needs = WalRange(first=info["begin_wal"], last=info["end_wal"])
                started, finished = (datetime.fromisoformat(info[time]) for time in ("begin_time", "end_time"))
                return BaseBackup(stored.key.split("/")[-2], needs, started, finished)
    return None


def _arguments(store: Store, address: S3Address, program: str, archive: str) -> list[str | Path]:
    options = {
        "--endpoint-url": address.endpoint,
        "--encryption": store.settings.encryption,
        "--sse-kms-key-id": store.settings.kms_key,
    }
    given = [f"{option}={value}" for option, value in options.items() if value]
    return [PROGRAM.path(program), "--zstd", *given, address.url, archive]
