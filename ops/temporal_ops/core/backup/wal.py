"""How far an archive's WAL carries a backup."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from temporal_ops.core.backup.records import WalRange

SEGMENT_BYTES = 16 * 1024 * 1024
_SEGMENTS_PER_LOG = 256
_SEGMENT = re.compile(r"([0-9A-F]{24})(\.zst|\.gz)?")
_HISTORY = re.compile(r"[0-9A-F]{8}\.history(\.zst|\.gz)?")


@dataclass(frozen=True)
class StoredObject:
    key: str
    size: int
    written: datetime

    @property
    def name(self) -> str:
        """As PostgreSQL knows the file."""
        return self.key.rpartition("/")[2].removesuffix(".zst").removesuffix(".gz")


def timeline_of(segment: str) -> int:
    return int(segment[:8], 16)


def number_of(segment: str) -> int:
    return int(segment[8:16], 16) * _SEGMENTS_PER_LOG + int(segment[16:24], 16)


def segment_name(timeline: int, number: int) -> str:
    log, segment = divmod(number, _SEGMENTS_PER_LOG)
    return f"{timeline:08X}{log:08X}{segment:08X}"


@dataclass(frozen=True)
class Chain:
    """The unbroken run of segments from a backup's first."""

    segments: list[StoredObject]
    histories: list[StoredObject]
    needed: int
    """How many of them the backup itself needs."""
    missing: str | None
    """The segment at which the run breaks, if the backup needs it or later ones exist."""

    @property
    def consistent(self) -> bool:
        return len(self.segments) >= self.needed


def follow(needs: WalRange, archived: Iterable[StoredObject]) -> Chain:
    """After a failover two timelines hold the same segment number, and the later one is the truth."""
    timeline, number = timeline_of(needs.first), number_of(needs.first)
    newest: dict[int, StoredObject] = {}
    histories = []
    for stored in sorted(archived, key=lambda stored: stored.name):
        file = stored.key.rpartition("/")[2]
        if _HISTORY.fullmatch(file):
            histories.append(stored)
        elif _SEGMENT.fullmatch(file) and timeline_of(file) >= timeline:
            newest[number_of(file)] = stored
    segments = []
    while number in newest and timeline_of(newest[number].name) >= timeline:
        segments.append(newest[number])
        timeline, number = timeline_of(newest[number].name), number + 1
    needed = number_of(needs.last) - number_of(needs.first) + 1
    goes_on = any(later > number and timeline_of(stored.name) >= timeline for later, stored in newest.items())
    missing = segment_name(timeline, number) if goes_on or len(segments) < needed else None
    return Chain(segments, histories, needed, missing)
