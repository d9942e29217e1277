"""What waits in a task queue. Times are seconds since the epoch."""

import heapq
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

TaskType = Literal["workflow", "activity", "nexus"]
# The server's TaskQueueType.
TASK_TYPES: dict[int, TaskType] = {1: "workflow", 2: "activity", 3: "nexus"}
DEFAULT_PRIORITY = 3
SYSTEM_NAMESPACE = "temporal-system"


class QueueKey(NamedTuple):
    namespace: str
    name: str
    task_type: TaskType

    @property
    def internal(self) -> bool:
        """Whether the server's own workers serve this queue."""
        return self.namespace == SYSTEM_NAMESPACE or self.name.startswith("temporal-sys-")


@dataclass(slots=True)
class Waiting:
    tasks: int = 0
    since: float = float("inf")
    """When the oldest of them began to wait."""

    def add(self, tasks: int, since: float) -> None:
        self.tasks += tasks
        if since < self.since:
            self.since = since

    def age(self, now: float) -> float:
        return max(0.0, now - self.since)


@dataclass(slots=True)
class Backlog:
    priorities: dict[int, Waiting] = field(default_factory=lambda: defaultdict(Waiting))
    tenants: dict[str, Waiting] = field(default_factory=lambda: defaultdict(Waiting))
    """By fairness key. Tasks that have none are under the empty key."""

    def add(self, priority: int, tenant: str, since: float) -> None:
        self.priorities[priority].add(1, since)
        self.tenants[tenant].add(1, since)

    @property
    def tasks(self) -> int:
        return sum(waiting.tasks for waiting in self.priorities.values())

    @property
    def total(self) -> Waiting:
        return summed(self.priorities.values())

    def top_tenants(self, limit: int) -> tuple[dict[str, Waiting], Waiting]:
        """The tenants with the most tasks, largest first, and all the others as one."""
        top = dict(heapq.nsmallest(limit, self.tenants.items(), key=lambda item: (-item[1].tasks, item[0])))
        return top, summed(waiting for key, waiting in self.tenants.items() if key not in top)


def summed(parts: Iterable[Waiting]) -> Waiting:
    total = Waiting()
    for part in parts:
        total.add(part.tasks, part.since)
    return total


def merged(parts: Iterable[Backlog]) -> Backlog:
    whole = Backlog()
    for part in parts:
        for priority, waiting in part.priorities.items():
            whole.priorities[priority].add(waiting.tasks, waiting.since)
        for tenant, waiting in part.tenants.items():
            whole.tenants[tenant].add(waiting.tasks, waiting.since)
    return whole


@dataclass(slots=True)
class StoredPartition:
    """One partition of a queue, as one of the two task tables holds it."""

    queue: QueueKey
    partition: int
    fair: bool
    """True for the tables that fairness uses. A partition usually has a row in both kinds."""
    version: str
    """The server's encoding of a worker deployment version; empty for the unversioned queue."""
    lease: int
    """Rises each time that a server loads the partition."""
    written: float
    """When a server last saved the partition's row."""
    backlog: Backlog = field(default_factory=Backlog)
    minds_other: bool = False
    """Whether its row says that the other table may hold tasks too. Never before 1.30."""
