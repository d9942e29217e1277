"""The point that a restore goes to, and the backup that it starts from."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from temporal_ops.core.backup.records import Manifest
from temporal_ops.core.backup.wal import Chain
from temporal_ops.errors import OpsError, Refused
from temporal_ops.spec.cluster import minor_of
from temporal_ops.spec.model import Spec


def utc(time: datetime) -> str:
    return f"{time.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"


def parse_time(text: str) -> datetime:
    example = "write one like 2027-01-31T14:05:00Z or '2027-01-31 15:05+01:00'"
    try:
        time = datetime.fromisoformat(text.strip())
    except ValueError:
        raise Refused(f"{text!r} is not a time; {example}") from None
    if time.tzinfo is None:
        raise Refused(f"{text!r} has no time zone, and a wrong guess would lose hours of data; {example}")
    return time


@dataclass(frozen=True)
class Point:
    backup: Manifest
    replay: bool
    """False stops where the backup ended. True goes on through the archived WAL."""
    time: datetime | None = None
    """Where the replay stops. None: at the end of the archive."""

    def __str__(self) -> str:
        if not self.replay:
            return f"backup {self.backup.id}, of {utc(self.backup.finished)}"
        return f"{utc(self.time) if self.time else 'the latest archived point'}, from backup {self.backup.id}"

    def agent_arguments(self) -> list[str]:
        """What `temporal-ops backup-agent restore` takes to go here."""
        time = ["--time", self.time.isoformat()] if self.time else []
        return ["--backup", self.backup.id, *(["--replay"] if self.replay else []), *time]


def find(backups: Sequence[Manifest], backup_id: str | None) -> Manifest:
    """`backups` are oldest first. With no id, the newest."""
    if not backups:
        raise Refused("the destination holds no backup; check backup.destination, or run `temporal-ops backup create`")
    for backup in reversed(backups):
        if backup_id in (None, backup.id):
            return backup
    raise Refused(f"there is no backup {backup_id}; `temporal-ops backup list` shows them")


def choose(
    backups: Sequence[Manifest], backup_id: str | None, time: datetime | None, now: datetime, *, replay: bool = False
) -> Point:
    """A backup alone means where it ended; with a time or `replay`, it is where the replay starts."""
    backup = find(backups, backup_id)
    if replay and backup.wal is None:
        raise Refused(f"backup {backup.id} is a logical dump, which has no WAL; leave --replay out")
    if time is None:
        return Point(backup, replay=(replay or backup_id is None) and backup.wal is not None)
    if time > now:
        raise Refused(f"{utc(time)} is in the future; leave --time out to restore to the latest point")
    earlier = [each for each in ([backup] if backup_id else backups) if each.finished <= time]
    if not earlier:
        first = backup if backup_id else backups[0]
        raise Refused(f"{utc(time)} is too early: backup {first.id} ended at {utc(first.finished)}")
    if earlier[-1].wal is None:
        raise Refused(f"a logical dump holds one instant only; the last before then is --backup {earlier[-1].id}")
    return Point(earlier[-1], replay=True, time=time)


def reach(backup: Manifest, chain: Chain | None) -> datetime:
    """The latest instant that a consistent backup recovers to."""
    return max(backup.finished, chain.segments[-1].written) if chain else backup.finished


def rivalry(chosen: Manifest, chains: Sequence[tuple[Manifest, Chain]]) -> str | None:
    """Says so if another archive went on after `chosen`: a cluster was restored elsewhere, and its original ran on."""
    own = next((chain for backup, chain in chains if backup.id == chosen.id and chain.consistent), None)
    if own is None:
        return None
    for other, chain in reversed(chains):
        # A store that was copied has new times on all its files, and they say nothing.
        older = chain.segments and chain.segments[0].written < chosen.started
        if (
            other.archive != chosen.archive
            and older
            and chain.segments[-1].written > own.segments[own.needed - 1].written
        ):
            return (
                f"two clusters have written to this destination: the one of backup {chosen.id} until "
                f"{utc(reach(chosen, own))}, and the one of backup {other.id} until {utc(reach(other, chain))}"
            )
    return None


def check_source(chosen: Manifest, backups: Sequence[Manifest], source: str) -> None:
    """Dumps of a clone that kept its original's destination must not pass for the original's newest."""
    own = [backup for backup in backups if backup.source == source]
    if own and chosen.source not in (None, source):
        raise Refused(
            f"two clusters have written to this destination: the newest backup, {chosen.id}, is of {chosen.source}, "
            f"and the newest of {source} is {own[-1].id}; choose one with --backup ID"
        )


def check_reach(backup: Manifest, chain: Chain | None, time: datetime) -> None:
    if time > (end := reach(backup, chain)):
        raise Refused(f"the archive ends before that time, at {utc(end)}; give an earlier one, or leave --time out")


def check_wal(point: Point, chain: Chain) -> None:
    """PostgreSQL would take a missing segment for the end of the archive, and silently drop all that follows."""
    if not chain.consistent:
        raise OpsError(f"backup {point.backup.id} needs WAL segment {chain.missing}, which is missing; choose another")
    reached = reach(point.backup, chain)
    if point.replay and chain.missing and (point.time is None or point.time > reached):
        raise OpsError(
            f"WAL segment {chain.missing} is missing, so backup {point.backup.id} cannot be replayed past "
            f"{utc(reached)}; put the segment back, or give an earlier --time, or --backup {point.backup.id}"
        )


def version_at(point: Point, backups: Sequence[Manifest]) -> str:
    """A replay crosses the upgrades that later backups of its archive record."""
    crossed = [
        each
        for each in backups
        if point.replay and each.archive == point.backup.archive and (point.time is None or each.finished <= point.time)
    ]
    return max([point.backup, *crossed], key=lambda each: each.id).version


def check_fit(point: Point, backups: Sequence[Manifest], spec: Spec) -> None:
    """A newer minor in the spec would upgrade the restored data with no gate."""
    backup, cluster, version = point.backup, spec.cluster, version_at(point, backups)
    differences = [
        f"cluster.{key} to {needed!r}"
        for key, needed, fits in (
            ("shards", backup.identity.shards, cluster.shards == backup.identity.shards),
            ("name", backup.identity.cluster_name, cluster.name == backup.identity.cluster_name),
            ("version", version, minor_of(cluster.version) == minor_of(version)),
        )
        if not fits
    ]
    if differences:
        raise Refused(f"the spec does not fit backup {backup.id}; set {' and '.join(differences)}")
    if backup.wal and spec.database.external:
        raise Refused(f"backup {backup.id} is physical, and restores only into a bundled database")
