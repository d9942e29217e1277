"""The records in a store, and the state of the files that they name."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from io import BytesIO
from typing import TypeVar

from pydantic import ValidationError

from temporal_ops import terminal
from temporal_ops.adapters.backup.store import Damaged, Store
from temporal_ops.core.backup import points, retention, wal
from temporal_ops.core.backup.records import FORMAT, Manifest, Verification, WalRange
from temporal_ops.errors import Refused

Record = TypeVar("Record", Manifest, Verification)

_MANIFESTS, _VERIFICATIONS = "catalog/", "verifications/"


def backups(store: Store) -> list[Manifest]:
    """Oldest first."""
    return list(_newest_first(store, _MANIFESTS, Manifest))[::-1]


def newest(store: Store, archive: str | None = None) -> Manifest | None:
    return next((each for each in _newest_first(store, _MANIFESTS, Manifest) if archive in (None, each.archive)), None)


def verifications(store: Store) -> list[Verification]:
    """Oldest first."""
    return sorted(_newest_first(store, _VERIFICATIONS, Verification), key=lambda verification: verification.time)


def add(store: Store, record: Manifest | Verification) -> None:
    key = f"{_MANIFESTS}{record.id}" if isinstance(record, Manifest) else f"{_VERIFICATIONS}{record.backup}"
    store.write(f"{key}.json", BytesIO(record.model_dump_json(indent=2).encode()))


def wal_after(store: Store, archive: str, needs: WalRange) -> wal.Chain:
    folder = f"{archive}/wals/"
    return wal.follow(needs, store.objects(folder, after=f"{folder}{needs.first[:16]}/{needs.first[:-1]}"))


def chain_of(store: Store, backup: Manifest) -> wal.Chain | None:
    return wal_after(store, backup.archive, backup.wal) if backup.wal else None


def rivalry(store: Store, known: Iterable[Manifest], chosen: Manifest) -> str | None:
    earlier = {backup.archive: backup for backup in known if backup.id <= chosen.id}
    return points.rivalry(chosen, [(each, chain) for each in earlier.values() if (chain := chain_of(store, each))])


def damage(backup: Manifest, stored: Iterable[wal.StoredObject]) -> str | None:
    """What a listing can show. Only reading a file shows a changed byte."""
    sizes = {each.key: each.size for each in stored}
    for file in backup.files:
        if file.key not in sizes:
            return f"{file.key} is missing"
        if sizes[file.key] != file.size:
            return f"{file.key} is truncated or corrupt: it has {sizes[file.key]} bytes, not {file.size}"
    return None


def archives_of(store: Store, known: Iterable[Manifest]) -> dict[str, list[wal.StoredObject]]:
    return {archive: store.objects(f"{archive}/") for archive in {backup.archive for backup in known}}


def examine(backup: Manifest, archive: Sequence[wal.StoredObject]) -> tuple[wal.Chain | None, str | None]:
    """Its WAL, and any damage to its files or to the WAL that it needs itself."""
    chain = wal.follow(backup.wal, archive) if backup.wal else None
    if chain and not chain.consistent:
        return chain, f"WAL segment {chain.missing} is missing"
    return chain, damage(backup, archive)


def check_restorable(store: Store, point: points.Point) -> wal.Chain | None:
    backup = point.backup
    if fault := damage(backup, store.objects(f"{backup.archive}/{'base' if backup.wal else 'dumps'}/{backup.id}/")):
        raise Damaged(f"backup {backup.id} is damaged: {fault}; choose another backup")
    if chain := chain_of(store, backup):
        points.check_wal(point, chain)
    return chain


def prune(store: Store) -> None:
    """Records go before their files, so that nothing half deleted is ever listed."""
    records = store.objects(_MANIFESTS)
    known = backups(store)
    if len(known) < len(records):
        terminal.note("warning: nothing is pruned while the catalog holds a damaged record")
        return
    archives = archives_of(store, known)
    unsound = {verification.backup for verification in verifications(store) if verification.failure}
    for backup in known:
        _, fault = examine(backup, archives[backup.archive])
        if fault:
            unsound.add(backup.id)
    expired = retention.expired(known, store.settings.keep, datetime.now(UTC), unsound)
    store.delete(f"{folder}{backup.id}.json" for backup in expired for folder in (_VERIFICATIONS, _MANIFESTS))
    kept = known[len(expired) :]
    for files in archives.values():
        store.delete(retention.unneeded((stored.key for stored in files), kept))


def _newest_first(store: Store, folder: str, model: type[Record]) -> Iterator[Record]:
    """A damaged record is passed over, so that it cannot bar the way to the sound ones."""
    for stored in reversed(store.objects(folder)):
        try:
            record = model.model_validate_json(store.read(stored.key))
        except (ValidationError, Damaged):
            terminal.note(f"warning: {store.settings.destination}/{stored.key} is damaged; delete it")
            continue
        if record.format > FORMAT:
            raise Refused(f"{stored.key} was written by a newer temporal-ops; upgrade this one")
        yield record
