"""The steps of a plan. Each is safe to repeat and carries its reason."""

from dataclasses import dataclass, field
from datetime import timedelta

from temporal_ops.core.dynamic_config import DynamicConfig
from temporal_ops.core.observed import QueueLimits


@dataclass(frozen=True)
class Step:
    reason: str
    details: tuple[str, ...] = field(default=(), kw_only=True, repr=False)

    def first_details(self, limit: int = 40) -> list[str]:
        left_out = len(self.details) - limit
        return [*self.details[:limit], *([f"and {left_out:,} more, which --json lists"] if left_out > 0 else [])]


@dataclass(frozen=True)
class Converge(Step):
    """Make the deployment match the spec: database, then schema, then servers one at a time, and wait for health."""

    dynamic_config: DynamicConfig = field(repr=False)


@dataclass(frozen=True)
class SetDynamicConfig(Step):
    """Replace the dynamic config without a restart, and return once every running server has loaded it.

    That holds for an unchanged config too: the run that wrote it may have been killed before they had.
    """

    dynamic_config: DynamicConfig = field(repr=False)


@dataclass(frozen=True)
class RollServers(Step):
    """Restart the servers one at a time, waiting for each to be healthy."""


@dataclass(frozen=True)
class Stop(Step):
    """Stop everything and keep the data."""


@dataclass(frozen=True)
class DeleteData(Step):
    """Remove a stopped cluster's bundled database and generated secrets."""


TargetStep = Converge | SetDynamicConfig | RollServers | Stop | DeleteData


@dataclass(frozen=True)
class CreateNamespace(Step):
    namespace: str
    retention: timedelta
    limited_queues: frozenset[str] = frozenset()


@dataclass(frozen=True)
class SetRetention(Step):
    namespace: str
    retention: timedelta


@dataclass(frozen=True)
class AddSearchAttributes(Step):
    namespace: str
    attributes: dict[str, str]


@dataclass(frozen=True)
class SetQueueLimits(Step):
    namespace: str
    queue: str
    old: QueueLimits
    new: QueueLimits


@dataclass(frozen=True)
class NoteLimitedQueues(Step):
    """Write down which queues have limits from the spec, so that those of a queue that leaves it can be cleared."""

    namespace: str
    queues: frozenset[str]


@dataclass(frozen=True)
class SetArchival(Step):
    namespace: str
    enabled: bool


@dataclass(frozen=True)
class DeleteNamespace(Step):
    namespace: str


ServerStep = (
    CreateNamespace
    | SetRetention
    | AddSearchAttributes
    | SetQueueLimits
    | NoteLimitedQueues
    | SetArchival
    | DeleteNamespace
)


@dataclass(frozen=True)
class AwaitDrain(Step):
    """Wait until no task is left in a partition that this config does not read."""

    dynamic_config: DynamicConfig = field(repr=False)


@dataclass(frozen=True)
class RebuildIndexes(Step):
    """Make the visibility indexes partial, or whole, without blocking writes."""


PlannedStep = TargetStep | ServerStep | AwaitDrain | RebuildIndexes
