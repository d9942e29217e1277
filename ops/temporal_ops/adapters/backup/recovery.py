"""Builds a data directory from a backup. It takes the old one's place only once it is whole and shut down."""

import secrets
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path

from temporal_ops.adapters import postgres, roles
from temporal_ops.adapters.backup import catalog, census, dumps, unpack
from temporal_ops.adapters.backup.archiver import ARCHIVE_FILE
from temporal_ops.adapters.backup.offline import DataDirectory
from temporal_ops.adapters.backup.store import Damaged, Store
from temporal_ops.adapters.files import write_whole
from temporal_ops.core.backup import wal
from temporal_ops.core.backup.points import Point
from temporal_ops.core.backup.records import Manifest
from temporal_ops.core.endpoints import DatabaseLogin
from temporal_ops.errors import OpsError, Refused
from temporal_ops.spec.database import POSTGRES_MAJOR

Inspection = Callable[[DatabaseLogin], object]

_DRAFT, _REPLACED = ".restoring", ".replaced-"
# PostgreSQL's own databases and first WAL segments, and the 200 MB without which a cluster refuses to start.
_SPARE_BYTES = 400_000_000
# A copy may share the live database's disk, which the 4 GB of WAL that a replay keeps must never fill.
_SPARE_BYTES_OF_A_COPY = 5_000_000_000
# A full segment ends in a record that goes on in the next one, and no record of ours is longer than this.
_LONGEST_RECORD_BYTES = 512 * 1024
_PASSWORDS_ONLY = "".join(f"{kind} scram-sha-256\n" for kind in ("local all all", "host all all all"))
_CONFIG_FILES = {"postgresql.conf": "", "postgresql.auto.conf": "", "pg_ident.conf": "", "pg_hba.conf": _PASSWORDS_ONLY}


@dataclass(frozen=True)
class Passwords:
    """Those of the place that is restored to. The backup's own may be lost with the old machine."""

    admin: str = field(repr=False)
    owner: str = field(repr=False)


def check_room(backup: Manifest, data: Path, *, for_copy: bool = False) -> None:
    if backup.postgres_major > POSTGRES_MAJOR or (backup.wal and backup.postgres_major != POSTGRES_MAJOR):
        raise Refused(f"backup {backup.id} needs PostgreSQL {backup.postgres_major}, but ours is {POSTGRES_MAJOR}")
    spare = _SPARE_BYTES_OF_A_COPY if for_copy else _SPARE_BYTES
    needed = backup.database_bytes + spare + (0 if backup.wal else backup.size)
    if (free := shutil.disk_usage(next(folder for folder in data.parents if folder.exists())).free) < needed:
        raise Refused(
            f"the disk of {data} is too full: {free // 1_000_000} MB are free, and backup {backup.id} needs "
            f"{needed // 1_000_000} MB beside the data that is there"
        )


def restore(
    store: Store, point: Point, data: DataDirectory, passwords: Passwords, inspect: Inspection | None = None
) -> None:
    """No PostgreSQL may run on `data`. `inspect` sees the databases as they were when the backup ended."""
    draft = replace(data, path=data.path.with_name(data.path.name + _DRAFT))
    shutil.rmtree(draft.path, ignore_errors=True)
    chain = catalog.check_restorable(store, point)
    check_room(point.backup, data.path)
    draft.path.mkdir(mode=0o700)
    draft.give(draft.path)
    try:
        filled = _replayed(store, point, chain, draft, inspect) if chain else _loaded(store, point, draft, inspect)
        with filled as admin:
            _take_over(admin, point.backup, passwords)
        _configure(draft, like=data.path)
    except BaseException:
        shutil.rmtree(draft.path, ignore_errors=True)
        raise
    if data.path.exists():
        data.path.rename(data.path.with_name(f"{data.path.name}{_REPLACED}{datetime.now(UTC):%Y%m%dT%H%M%S}"))
    draft.path.rename(data.path)


def discard_replaced(data: Path) -> None:
    """Also what a killed restore left."""
    aside = [
        each for each in data.parent.iterdir() if each.name.startswith((data.name + _REPLACED, data.name + _DRAFT))
    ]
    if aside and not (data / "PG_VERSION").exists():
        raise Refused(f"{data} holds no database, so what was set aside may be the only copy; finish the restore first")
    for folder in aside:
        shutil.rmtree(folder)


@contextmanager
def _replayed(
    store: Store, point: Point, chain: wal.Chain, draft: DataDirectory, inspect: Inspection | None
) -> Iterator[DatabaseLogin]:
    segments = chain.segments if point.replay else chain.segments[: chain.needed]
    timeline = wal.timeline_of(segments[-1].name)
    histories = [history for history in chain.histories if wal.timeline_of(history.name) <= timeline]
    recovery = {"restore_command": unpack.RESTORE_COMMAND, "recovery_prefetch": "off"}
    at_backup = {"recovery_target": "immediate"}
    with unpack.feeding_wal(store, [*histories, *segments], draft, len(histories) + chain.needed):
        unpack.extract(store, point.backup.files, draft)
        draft.path.chmod(0o700)
        _configure(draft)
        for inherited in (ARCHIVE_FILE, "standby.signal"):
            (draft.path / inherited).unlink(missing_ok=True)
        (draft.path / "recovery.signal").touch()
        if inspect:
            with draft.opened(recovery | at_backup | draft.recorded_limits(), _has_paused) as admin:
                inspect(admin)
        recovery |= {"hot_standby": "off", "recovery_target_action": "promote"}
        if point.time:
            recovery["recovery_target_time"] = point.time.astimezone(UTC).isoformat(" ")
        with draft.opened(recovery if point.replay else recovery | at_backup) as admin:
            if point.replay and not point.time:
                _check_replayed_all(admin, segments[-1])
            yield admin


@contextmanager
def _loaded(store: Store, point: Point, draft: DataDirectory, inspect: Inspection | None) -> Iterator[DatabaseLogin]:
    with dumps.downloaded(store, point.backup, draft.path.parent) as folder:
        draft.run("initdb", *roles.INITDB_OPTIONS)
        with draft.opened({}) as admin:
            with postgres.connect(admin, "postgres") as connection:
                roles.ensure_databases(connection, secrets.token_hex())
            dumps.load(folder, point.backup, replace(admin, user=roles.OWNER))
            if inspect:
                inspect(admin)
            yield admin


def _has_paused(admin: DatabaseLogin) -> bool:
    with postgres.connect(admin, "postgres") as connection:
        return bool(connection.execute("SELECT WHERE pg_get_wal_replay_pause_state() = 'paused'").rowcount)


def _check_replayed_all(admin: DatabaseLogin, last: wal.StoredObject) -> None:
    """PostgreSQL takes a record with a bad checksum for the end of the WAL, and reports success."""
    with postgres.connect(admin, "postgres") as connection:
        reached = int(connection.execute("SELECT pg_last_wal_replay_lsn() - '0/0'").fetchall()[0][0])
    if reached + _LONGEST_RECORD_BYTES < (wal.number_of(last.name) + 1) * wal.SEGMENT_BYTES:
        segment = wal.segment_name(wal.timeline_of(last.name), reached // wal.SEGMENT_BYTES)
        raise Damaged(f"WAL segment {segment} is corrupt; restore to an earlier --time, or a --backup")


def _take_over(admin: DatabaseLogin, backup: Manifest, passwords: Passwords) -> None:
    if (found := census.identity(admin).cluster_id) != backup.identity.cluster_id:
        raise OpsError(f"backup {backup.id} should hold cluster {backup.identity.cluster_id}, but holds {found}")
    with postgres.connect(admin) as connection:
        roles.ensure_role(connection, roles.ADMIN, passwords.admin)
        roles.ensure_role(connection, roles.OWNER, passwords.owner)
        # These rows would lead a new server into the ring of the cluster that was backed up.
        connection.execute("DELETE FROM cluster_membership")


def _configure(draft: DataDirectory, like: Path | None = None) -> None:
    """The backup's own settings name another machine's files and commands. Those of the replaced directory stay."""
    for name, default in _CONFIG_FILES.items():
        write_whole(
            draft.path / name, (like / name).read_bytes() if like and (like / name).exists() else default, 0o600
        )
        draft.give(draft.path / name)
