"""What the caller knows about a cluster, and so what the checks hold it to."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum

# Names the namespace that the checks run in, and starts the name of everything that they create.
RESERVED = "temporal-ops-smoke"


class Feature(StrEnum):
    """Something that a cluster may have switched off."""

    FAIRNESS = "fairness"
    NEXUS = "nexus"
    PRIORITY = "priority"
    SCHEDULES = "schedules"
    STANDALONE_ACTIVITIES = "standalone-activities"
    UPDATES = "updates"
    WORKER_VERSIONING = "worker-versioning"


@dataclass(frozen=True)
class Scope:
    """A namespace that checks run in."""

    namespace: str = RESERVED
    features: Mapping[Feature, bool] = field(default_factory=dict)
    """True: must work. False: known to be off. Absent: the check finds out."""
    partitions: int = 1
    """Queues here have at least this many."""
    stands_for: str = ""
    """The user's queues whose settings this namespace shares."""

    @property
    def reserved(self) -> bool:
        return is_reserved(self.namespace)


@dataclass(frozen=True)
class QueueSettings:
    """What one of the user's queues must report. None for a limit means that it has none."""

    namespace: str
    name: str
    partitions: int | None = None
    rate_limit: float | None = None
    per_key_rate_limit: float | None = None
    weights: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Limits:
    payload_bytes: int | None = None
    """None: whatever the server reports."""
    payload_bytes_elsewhere: Mapping[str, int] = field(default_factory=dict)
    """By user's namespace. These are read back, not probed."""
    history_events: int = 50 * 1024
    history_bytes: int = 50 * 1024 * 1024


@dataclass(frozen=True)
class Expectations:
    """The default knows nothing, and suits anybody's cluster."""

    home: Scope = Scope()
    twins: tuple[Scope, ...] = ()
    """The checks of dispatch run again in each of these."""
    queues: tuple[QueueSettings, ...] = ()
    limits: Limits = Limits()


def is_reserved(namespace: str) -> bool:
    return namespace == RESERVED or namespace.startswith(f"{RESERVED}-")
