"""What is known about each task queue at one moment. Whatever is unknown is None."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from temporal_ops.core.backlog import Backlog, QueueKey, StoredPartition, Waiting

# One load of a partition writes its rows in both tables within this many seconds.
_SAME_LOAD = 5.0
# When fairness is switched, the old table's last write may follow the new one's first by this much.
_HANDOVER = 1.0
# A limit explains a backlog when dispatch comes this close to it.
_NEAR_LIMIT = 0.6


@dataclass(frozen=True)
class Limits:
    """Dispatches a second."""

    queue: float | None = None
    source: Literal["api", "worker"] = "api"
    per_tenant: float | None = None


@dataclass(frozen=True)
class Traffic:
    """The server's own account of a queue. The default describes one that nobody uses."""

    pollers: int = 0
    last_poll: float | None = None
    add_rate: float = 0.0
    dispatch_rate: float = 0.0
    limits: Limits = Limits()
    limiting: bool = False
    """Whether a limit holds tasks back. Servers before 1.32 never say so."""
    priorities: dict[int, Waiting] = field(default_factory=dict)

    @property
    def tasks(self) -> int:
        return sum(waiting.tasks for waiting in self.priorities.values())

    @property
    def busy(self) -> bool:
        return bool(self.pollers or self.add_rate or self.dispatch_rate)


@dataclass(frozen=True)
class Worker:
    """A worker's last heartbeat, for one task type."""

    identity: str
    alive: bool
    heard: float
    used_slots: int
    free_slots: int | None
    """None when the worker sizes its slots by its resources."""


@dataclass
class Queue:
    key: QueueKey
    backlog: Backlog
    tenants_known: bool = True
    traffic: Traffic | None = None
    limits: Limits = field(default_factory=Limits)
    workers: Sequence[Worker] = ()
    running: int | None = None
    """Activities that a worker has started and not finished."""
    stranded: int | None = None
    """Tasks that lie where the server does not read."""
    stranded_in: Sequence[str] = ()
    unfair: int | None = None
    """Tasks that carry a fairness key but were queued while fairness was off."""

    @property
    def has_tenants(self) -> bool:
        return self.tenants_known and any(self.backlog.tenants)

    @property
    def binding_limit(self) -> Literal["api", "worker", "per_tenant"] | None:
        """The rate limit that keeps the backlog waiting, if one does."""
        if not (self.traffic and self.backlog.tasks):
            return None
        limits, rate = self.limits, self.traffic.dispatch_rate
        if limits.queue is not None and rate >= _NEAR_LIMIT * limits.queue:
            return limits.source
        limiting = self.traffic.limiting and rate > 0
        if limits.per_tenant is not None:
            allowed = limits.per_tenant * len(self.backlog.tenants)
            if limiting or not limits.per_tenant or (self.tenants_known and rate >= _NEAR_LIMIT * allowed):
                return "per_tenant"
        return limits.source if limiting and limits.queue is not None else None

    @property
    def drain_seconds(self) -> float | None:
        """At the present rates. None while the backlog does not shrink."""
        if not self.backlog.tasks:
            return 0.0
        if self.traffic is None or self.traffic.dispatch_rate <= self.traffic.add_rate:
            return None
        return self.backlog.tasks / (self.traffic.dispatch_rate - self.traffic.add_rate)


def by_urgency(queue: Queue) -> tuple[float, bool, QueueKey]:
    """Sorts the longest wait first, and empty queues that nobody polls last."""
    return queue.backlog.total.since, not (queue.traffic and queue.traffic.busy), queue.key


def maybe_unread(partitions: Sequence[StoredPartition], write_partitions: int) -> list[StoredPartition]:
    """The partitions with tasks that the server reads only if it is told to drain them."""
    rows = {(each.partition, each.version, each.fair): each for each in partitions}

    def superseded(each: StoredPartition) -> bool:
        if not (other := rows.get((each.partition, each.version, not each.fair))):
            return False
        return other.written - each.written > (_SAME_LOAD if other.minds_other else -_HANDOVER)

    return [
        each for each in partitions if each.backlog.tasks and (each.partition >= write_partitions or superseded(each))
    ]


def stranded(
    partitions: Sequence[StoredPartition], write_partitions: int, served: int, server_started: float
) -> list[StoredPartition]:
    """No API tells the number of read partitions, but `served`, the server's count, covers only what it reads."""
    suspects = maybe_unread(partitions, write_partitions)
    suspected = sum(each.backlog.tasks for each in suspects)
    readable = sum(each.backlog.tasks for each in partitions) - suspected
    # That count is a few seconds old, so the comparisons are loose.
    if 2 * served < readable:
        # It was lost in a crash. What the server reads, it has loaded since.
        return [each for each in suspects if each.written < server_started]
    return suspects if 2 * (served - readable) < suspected else []


def place(partition: StoredPartition) -> str:
    return f"partition {partition.partition} ({'fair' if partition.fair else 'classic'} table)"


def queued_unfairly(partitions: Sequence[StoredPartition]) -> int:
    return sum(
        waiting.tasks
        for each in partitions
        if not each.fair
        for tenant, waiting in each.backlog.tenants.items()
        if tenant
    )
