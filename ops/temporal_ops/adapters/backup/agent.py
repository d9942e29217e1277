"""Takes backups. It runs beside a bundled PostgreSQL, or anywhere that reaches an external one."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from temporal_ops import terminal
from temporal_ops.adapters import postgres, temporal
from temporal_ops.adapters.backup import archiver, barman, catalog, census, dumps, witness
from temporal_ops.adapters.backup.store import Store
from temporal_ops.adapters.waiting import run_blocking, wait_until
from temporal_ops.core.backup import retention
from temporal_ops.core.backup.config import VARIABLE, AgentConfig
from temporal_ops.core.backup.records import Identity, Manifest
from temporal_ops.core.endpoints import DatabaseLogin
from temporal_ops.errors import OpsError, Refused, Unreachable

_LOCK = int.from_bytes(b"tobackup", "big")
_ARCHIVER_PATIENCE_SECONDS = 300


def read_config() -> AgentConfig:
    if not (file := os.environ.get(VARIABLE)):
        raise Refused(f"{VARIABLE} must name the backup agent's config file")
    try:
        return AgentConfig.model_validate_json(Path(file).read_bytes())
    except ValidationError as invalid:
        first = invalid.errors()[0]
        raise Refused(f"{file}: {'.'.join(map(str, first['loc']))}: {first['msg']}") from None


@dataclass(frozen=True)
class Agent:
    store: Store
    config: AgentConfig
    login: DatabaseLogin
    """A superuser where there is `data`."""
    temporal_options: dict[str, Any]
    data: Path | None = None
    """PostgreSQL's data directory. None takes logical dumps."""

    def take(self, *, if_due: bool = False) -> Manifest | None:
        with self._one_at_a_time():
            if if_due and not self._is_due():
                return None
            identity, began = self._prepare(), time.monotonic()
            backup = self._copy_files(identity, self.data) if self.data else self._dump(identity)
            return self._publish(backup.model_copy(update={"seconds": time.monotonic() - began}))

    def record(self, archive: str) -> Manifest | None:
        """Catalog the newest base backup that CloudNativePG has written to `archive`, unless it is known."""
        with self._one_at_a_time():
            identity = self._prepare()
            base, known = barman.newest_complete(self.store, archive), catalog.newest(self.store, archive)
            if base is None or (known and known.id >= base.id):
                return None
            return self._publish(self._describe_base(identity, archive, base, rows={}))

    @contextmanager
    def _one_at_a_time(self) -> Iterator[None]:
        with postgres.connect(self.login) as connection:
            connection.execute("SELECT pg_advisory_lock(%s)", [_LOCK])
            yield

    def _is_due(self) -> bool:
        if self.data and (self.data / "standby.signal").exists():
            return False
        archive = archiver.archive_of(self.data) if self.data else dumps.ARCHIVE
        last = catalog.newest(self.store, archive) if archive else None
        if last is None or last.version != self.config.version:
            return True
        if last.source not in (None, dumps.source_of(self.login)):
            return True
        if retention.next_run(self.config.backup.schedule, last.started) <= datetime.now(UTC):
            return True
        chain = catalog.chain_of(self.store, last)
        return bool(chain and chain.missing)

    def _prepare(self) -> Identity:
        identity = census.identity(self.login)
        last = catalog.newest(self.store)
        if last and last.identity.cluster_id != identity.cluster_id:
            raise Refused(foreign_backups(self.store, last))
        try:
            run_blocking(self._open_witness())
        except Unreachable as error:
            # Once opened it stays open, and a database whose servers are down deserves its backup most.
            if last is None:
                raise
            terminal.note(f"warning: {error}")
        return identity

    async def _open_witness(self) -> None:
        await witness.ensure_open(await temporal.connect(self.temporal_options))

    def _copy_files(self, identity: Identity, data: Path) -> Manifest:
        wait_until(lambda: archiver.archive_of(data), "the WAL archiver to start; see its log", 120)
        archive = archiver.archive_of(data) or ""
        before = census.rows(self.login)
        barman.back_up(self.store, archive, self.login, data)
        after = census.rows(self.login)
        base = barman.newest_complete(self.store, archive)
        if base is None:
            raise OpsError(f"barman reported success, but {self.store.settings.destination} holds no backup")
        return self._describe_base(identity, archive, base, {table: (before[table], after[table]) for table in before})

    def _describe_base(
        self, identity: Identity, archive: str, base: barman.BaseBackup, rows: dict[str, tuple[int, int]]
    ) -> Manifest:
        files = [self.store.fingerprint(stored.key) for stored in self.store.objects(f"{archive}/base/{base.id}/data")]
        wait_until(
            lambda: catalog.wal_after(self.store, archive, base.wal).consistent,
            f"WAL segment {base.wal.last} to be archived; see the WAL archiver's log",
            _ARCHIVER_PATIENCE_SECONDS,
        )
        return self._manifest(identity)(
            id=base.id,
            archive=archive,
            started=base.started,
            finished=base.finished,
            wal=base.wal,
            files=files,
            rows=rows,
        )

    def _dump(self, identity: Identity) -> Manifest:
        started = datetime.now(UTC)
        backup_id = f"{started:%Y%m%dT%H%M%S}"
        dump = dumps.dump(self.store, self.login, backup_id)
        return self._manifest(identity)(
            id=backup_id,
            archive=dumps.ARCHIVE,
            started=started,
            finished=dump.instant,
            files=dump.files,
            rows={table: (count, count) for table, count in dump.rows.items()},
            visibility_gap=dump.gap,
            source=dumps.source_of(self.login),
        )

    def _manifest(self, identity: Identity) -> Callable[..., Manifest]:
        return partial(
            Manifest,
            version=self.config.version,
            postgres_major=census.postgres_major(self.login),
            identity=identity,
            database_bytes=census.database_bytes(self.login),
            spec=self.config.spec,
            dynamic_config=self.config.dynamic_config,
        )

    def _publish(self, backup: Manifest) -> Manifest:
        catalog.add(self.store, backup)
        try:
            catalog.prune(self.store)
        except OpsError as error:
            terminal.note(f"warning: backup {backup.id} is complete, but old ones were not pruned: {error}")
        return backup


def foreign_backups(store: Store, last: Manifest) -> str:
    """A new database must not pass for the newest backup of a lost one, and in time prune the real ones."""
    return (
        f"{store.settings.destination} holds backups of other data than this cluster's, the newest {last.id}. To get "
        "that data back, run `temporal-ops restore`; to start afresh, choose another backup.destination"
    )
