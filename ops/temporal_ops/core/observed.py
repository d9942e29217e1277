"""What was seen of a cluster. Nothing here is remembered between commands."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import timedelta

from temporal_ops.core.dynamic_config import DynamicConfig


@dataclass(frozen=True)
class Component:
    """One process, pod or unit."""

    name: str
    running: bool
    detail: str = ""


@dataclass(frozen=True)
class Deployment:
    """A target's own view. Everything is empty where nothing was ever deployed."""

    version: str | None = None
    shards: int | None = None
    cluster_name: str | None = None
    dynamic_config: DynamicConfig | None = None
    components: tuple[Component, ...] = ()
    outdated: tuple[str, ...] = ()
    """Why converging would change something, dynamic config aside. Empty when it would not."""


@dataclass(frozen=True)
class QueueLimits:
    """The settings that Temporal stores in its database for an activity queue."""

    rate_limit: float | None = None
    per_key_rate_limit: float | None = None
    weights: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class NamespaceState:
    retention: timedelta
    search_attributes: Mapping[str, str] = field(default_factory=dict)
    queues: Mapping[str, QueueLimits] = field(default_factory=dict)


@dataclass(frozen=True)
class ServerState:
    """What the frontend says, about the namespaces and queues that were asked for."""

    version: str
    shards: int
    cluster_name: str
    namespaces: Mapping[str, NamespaceState] = field(default_factory=dict)


@dataclass(frozen=True)
class Observed:
    deployment: Deployment
    server: ServerState | None = None
    """None while the server does not answer."""
