"""Which stored tasks a dynamic config would leave where no server reads them."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from temporal_ops.core.backlog import DEFAULT_PRIORITY, StoredPartition
from temporal_ops.core.config_values import switched_on
from temporal_ops.core.dynamic_config import (
    FAIRNESS,
    READ_PARTITIONS,
    UPSTREAM_PARTITIONS,
    WRITE_PARTITIONS,
    DynamicConfig,
    Place,
    QueueSetting,
    places_of,
)
from temporal_ops.spec.cluster import minor_of
from temporal_smoke.expectations import RESERVED

NEW_MATCHER = "matching.useNewMatcher"
MIGRATION = "matching.enableMigration"

_QUEUES_NAMED = 5


class Reach:
    """What the servers of one release read and write under one config."""

    def __init__(self, config: DynamicConfig, version: str) -> None:
        self._minor = minor_of(version)
        self.read, self.write, self._fairness, self._new_matcher, self._migration = (
            QueueSetting.of(config, key, version)
            for key in (READ_PARTITIONS, WRITE_PARTITIONS, FAIRNESS, NEW_MATCHER, MIGRATION)
        )

    def reads(self, place: Place) -> int:
        return _count(self.read.value(*place))

    def writes(self, place: Place) -> int:
        return _count(self.write.value(*place))

    def may_miss(self, stored: StoredPartition) -> bool:
        """Whether a partition's tasks need to be looked at. A twin's are left by smoke runs, and nobody wants them."""
        missed = (
            self.misses_partition(stored) or self.misses_table(stored) or not self._has_priorities(place_of(stored))
        )
        return missed and not is_twin(stored.queue.namespace)

    def misses_partition(self, stored: StoredPartition) -> bool:
        return stored.partition >= self.reads(place_of(stored))

    def misses_table(self, stored: StoredPartition) -> bool:
        """Fair queues have tables of their own. The other kind is read only by a release that migrates."""
        place = place_of(stored)
        return stored.fair != self._is_fair(place) and not self._migrates(place)

    def misses_tasks(self, stored: StoredPartition) -> bool:
        """Whether tasks would be stranded even if their partition were read."""
        prioritised = any(priority != DEFAULT_PRIORITY for priority in stored.backlog.priorities)
        return self.misses_table(stored) or (prioritised and not self._has_priorities(place_of(stored)))

    def blind_switches(self, before: "Reach") -> list[Place]:
        """Where coming from `before` would strand any tasks that wait."""
        switches = (before._fairness, before._new_matcher, self._fairness, self._new_matcher, self._migration)
        return [
            place
            for place in places_of(*switches)
            if not is_twin(place.namespace)
            and (
                (before._is_fair(place) != self._is_fair(place) and not self._migrates(place))
                or (before._has_priorities(place) and not self._has_priorities(place))
            )
        ]

    def _is_fair(self, place: Place) -> bool:
        return switched_on(self._fairness.value(*place))

    def _has_priorities(self, place: Place) -> bool:
        return self._minor >= 33 or self._is_fair(place) or switched_on(self._new_matcher.value(*place))

    def _migrates(self, place: Place) -> bool:
        return self._has_priorities(place) and (self._minor >= 32 or switched_on(self._migration.value(*place)))


def place_of(stored: StoredPartition) -> Place:
    return Place(stored.queue.namespace, stored.queue.name, stored.queue.task_type.capitalize())


def is_twin(namespace: str | None) -> bool:
    return namespace is not None and namespace.startswith(f"{RESERVED}-")


def tally(partitions: Iterable[StoredPartition]) -> str:
    """Such as `1,030 tasks (shop/orders 1,000, shop/mail 30)`."""
    by_queue: Counter[str] = Counter()
    for stored in partitions:
        by_queue[f"{stored.queue.namespace}/{stored.queue.name}"] += stored.backlog.tasks
    largest = [f"{queue} {tasks:,}" for queue, tasks in by_queue.most_common(_QUEUES_NAMED) if tasks]
    more = ", ..." if len(+by_queue) > _QUEUES_NAMED else ""
    return f"{by_queue.total():,} task{'' if by_queue.total() == 1 else 's'} ({', '.join(largest)}{more})"


def _count(value: Any) -> int:
    """A file that was edited by hand can hold anything. The server then falls back to its own default."""
    return max(1, value) if type(value) is int else UPSTREAM_PARTITIONS
