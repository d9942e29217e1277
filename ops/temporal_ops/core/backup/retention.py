"""When the next backup is due, and what may be deleted."""

import re
from collections.abc import Container, Iterable, Sequence
from datetime import UTC, datetime, timedelta

from cronsim import CronSim

from temporal_ops.core.backup.records import Manifest
from temporal_ops.core.backup.wal import number_of

_BACKUP_FILE = re.compile(r"([^/]+)/(?:base|dumps)/(\d{8}T\d{6})/.+")
_WAL_FILE = re.compile(r"([^/]+)/wals/(?:[0-9A-F]{16}/([0-9A-F]{24})[^/]*|[0-9A-F]{8}\.history[^/]*)")


def next_run(schedule: str, after: datetime) -> datetime:
    return next(CronSim(schedule, after.astimezone(UTC)))


def expired(backups: Sequence[Manifest], keep: timedelta, now: datetime, unsound: Container[str]) -> list[Manifest]:
    """`backups` are oldest first. The last sound one from before the window stays, to replay its start from."""
    old = [backup for backup in backups if backup.finished <= now - keep]
    while old and old[-1].id in unsound:
        old.pop()
    return old[:-1]


def unneeded(keys: Iterable[str], kept: Sequence[Manifest]) -> list[str]:
    """The files of expired and abandoned backups, and WAL that no kept backup replays. Other keys are never ours."""
    if not kept:
        return []
    newest = kept[-1]
    backups = {(backup.archive, backup.id) for backup in kept}
    first_needed = {backup.archive: number_of(backup.wal.first) for backup in reversed(kept) if backup.wal}

    def is_unneeded(key: str) -> bool:
        if file := _BACKUP_FILE.fullmatch(key):
            # A later one may still be uploading.
            return file.groups() not in backups and file[2] < newest.id
        if file := _WAL_FILE.fullmatch(key):
            archive, segment = file.groups()
            return archive not in first_needed or (segment is not None and number_of(segment) < first_needed[archive])
        return False

    return [key for key in keys if is_unneeded(key)]
