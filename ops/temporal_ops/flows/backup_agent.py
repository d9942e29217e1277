"""What runs beside the database on every target. It has no spec: a config file and the environment tell it all."""

import asyncio
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import psycopg
import tenacity
from temporalio.envconfig import ClientConfig

from temporal_ops import terminal
from temporal_ops.adapters.backup import archiver, barman, catalog, dumps, recovery
from temporal_ops.adapters.backup.agent import Agent, read_config
from temporal_ops.adapters.backup.offline import DataDirectory
from temporal_ops.adapters.backup.store import Store, open_store
from temporal_ops.core.backup import points, retention
from temporal_ops.core.backup.records import Manifest
from temporal_ops.core.report import Report
from temporal_ops.errors import OpsError, Refused
from temporal_ops.flows.verify import verify
from temporal_ops.flows.watch import database_from_environment
from temporal_ops.spec.database import POSTGRES_MAJOR
from temporal_ops.spec.model import Spec
from temporal_ops.spec.secrets import SecretRef

_IDLE_SECONDS = 0.2
_COPY_MEMORY = "2Gi"
_PASSING = (OpsError, OSError, psycopg.Error)


def fetch_programs(older_majors: Iterable[int]) -> None:
    barman.PROGRAM.path("barman-cloud-backup")
    for major in (POSTGRES_MAJOR, *older_majors):
        dumps.programs(major).path("pg_dump")


def archive(data: Path) -> None:
    def ship_for_ever() -> None:
        with open_store(read_config().backup, {}) as store:
            # barman would create a bucket whose name is mistyped.
            store.objects("catalog/")
            while True:
                if not archiver.ship_ready(store, data):
                    time.sleep(_IDLE_SECONDS)

    _insist(ship_for_ever, longest_wait=5)


def create(data: Path | None, *, if_due: bool, written_by_operator: str | None = None) -> Manifest | None:
    with _agent(data) as agent:
        taken = agent.record(written_by_operator) if written_by_operator else agent.take(if_due=if_due)
    if taken:
        terminal.note(f"backup {taken.id} is complete")
    return taken


def schedule(data: Path | None, scratch: Path | None) -> None:
    """Looks once a minute at what the store lacks, so a run that was missed while the machine slept is made up."""
    while True:
        _insist(lambda: create(data, if_due=True), longest_wait=900)
        if scratch:
            try:
                _verify_if_due(scratch)
            except _PASSING as error:
                # Insisting here would hold up the backups.
                _report(error)
        time.sleep(61 - datetime.now(UTC).second)


def verify_newest(scratch: Path, programs: Path | None, *, if_due: bool) -> Report | None:
    """The backup's record has all that its copy needs to know of the cluster."""
    server = {"source": "folder", "folder": programs} if programs else {}
    spec = Spec.model_validate({"name": "copy", "target": {"local": {"server": server, "memory": _COPY_MEMORY}}})
    return _verify(spec, scratch / "verify", if_due=if_due)


def restore(data: Path, backup_id: str, *, replay: bool, until: datetime | None) -> None:
    passwords = recovery.Passwords(
        *(SecretRef(env=f"TEMPORAL_OPS_{who}_PASSWORD").read() for who in ("ADMIN", "OWNER"))
    )
    with open_store(read_config().backup, {}) as store:
        point = points.Point(points.find(catalog.backups(store), backup_id), replay, until)
        recovery.restore(store, point, DataDirectory(data), passwords)


@contextmanager
def _agent(data: Path | None) -> Iterator[Agent]:
    config, login = read_config(), database_from_environment()
    options: dict[str, Any] = dict(ClientConfig.load_client_connect_config())
    if login is None or not options.get("target_host"):
        raise Refused("the backup agent needs TEMPORAL_OPS_DATABASE_HOST and TEMPORAL_ADDRESS")
    with open_store(config.backup, {}) as store:
        yield Agent(store, config, login, options, data)


def _verify_if_due(scratch: Path) -> None:
    config = read_config()
    if config.backup.verify_schedule and (report := _verify(Spec.model_validate(config.spec), scratch, if_due=True)):
        terminal.note(report.table())


def _verify(spec: Spec, scratch: Path, *, if_due: bool) -> Report | None:
    settings = read_config().backup
    with open_store(settings, {}) as store:
        if if_due and not _verification_is_due(store, settings.verify_schedule):
            return None
        return asyncio.run(verify(spec, store, scratch=scratch)).report


def _verification_is_due(store: Store, cron: str | None) -> bool:
    if not (cron and catalog.newest(store)):
        return False
    verifications = catalog.verifications(store)
    last = verifications[-1].time if verifications else catalog.backups(store)[0].finished
    return retention.next_run(cron, last) <= datetime.now(UTC)


def _insist(work: Callable[[], object], longest_wait: float) -> None:
    """The store, the database and Temporal all come back; the metrics say so if they do not."""
    tenacity.Retrying(
        retry=tenacity.retry_if_exception_type(_PASSING),
        wait=tenacity.wait_exponential(max=longest_wait),
        before_sleep=lambda attempt: _report(attempt.outcome and attempt.outcome.exception()),
    )(work)


def _report(error: object) -> None:
    terminal.note(f"{points.utc(datetime.now(UTC))} error: {error}")
