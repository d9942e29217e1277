"""The steps of a plan. Each is safe to repeat and carries its reason."""

from dataclasses import dataclass, field
from datetime import timedelta

from temporal_ops.core.dynamic_config import DynamicConfig
from temporal_ops.core.observed import QueueLimits


@dataclass(frozen=True)
class Step:
    reason: str


@dataclass(frozen=True)
class Converge(Step):
    """Make the deployment match the spec: database, then schema, then servers one at a time, and wait for health."""

    dynamic_config: DynamicConfig = field(repr=False)


@dataclass(frozen=True)
class SetDynamicConfig(Step):
    """Replace the dynamic config without a restart, and return once every running server has loaded it."""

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


ServerStep = CreateNamespace | SetRetention | AddSearchAttributes | SetQueueLimits
