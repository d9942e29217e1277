"""What was seen of a cluster. Nothing here is remembered between commands."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

from temporal_ops.core.backlog import StoredPartition
from temporal_ops.core.dynamic_config import DynamicConfig
from temporal_ops.core.releases import Store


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
    changed_by: str = field(default="", compare=False)
    """Who last set a rate, if it was not this toolkit."""

    @property
    def in_force(self) -> bool:
        return self != QueueLimits()

    def in_spec_terms(self) -> dict[str, Any]:
        return {"rateLimit": self.rate_limit, "perKeyRateLimit": self.per_key_rate_limit, "weights": dict(self.weights)}


@dataclass(frozen=True)
class Archive:
    enabled: bool = False
    uri: str = ""
    """Where histories go. Once set, it never changes."""

    def lies_outside(self, destination: str) -> bool:
        return bool(self.uri) and not f"{self.uri}/".startswith(f"{destination}/")


@dataclass(frozen=True)
class NamespaceState:
    retention: timedelta
    search_attributes: Mapping[str, str] = field(default_factory=dict)
    queues: Mapping[str, QueueLimits] = field(default_factory=dict)
    archive: Archive = Archive()
    replicated: bool = False
    applied_retention: str | None = None
    """The retention that the last apply set, as noted in the namespace's data."""
    limited_queues: frozenset[str] = frozenset()
    """The queues that got limits from a spec, as noted there too: no API lists a namespace's queues."""
    closed_runs: int = 0
    """Counted only where the retention is to be shortened."""
    open_runs: int = 0
    """Counted only where the namespace is to be deleted."""


@dataclass(frozen=True)
class ServerState:
    """What the frontend says, about the namespaces and queues that were asked for."""

    version: str
    shards: int
    cluster_name: str
    namespaces: Mapping[str, NamespaceState] = field(default_factory=dict)
    unlisted: Mapping[str, NamespaceState] = field(default_factory=dict)
    """The users' other namespaces, without their search attributes and queues."""
    cluster_id: str | None = None


@dataclass(frozen=True)
class StoredCluster:
    """What the databases say. Everything is empty until a server has run on them."""

    shards: int | None = None
    cluster_name: str | None = None
    cluster_id: str | None = None
    replicated: bool = False
    schemas: Mapping[Store, str] = field(default_factory=dict)
    version: str | None = None
    """The release that this toolkit last saw running on them; None if it never did."""
    newest_version: str | None = None
    """The newest one that it ever saw."""
    live_members: tuple[str, ...] = ()
    """The addresses of the services whose heartbeat is fresh."""
    unread: Sequence[StoredPartition] = ()
    """The partitions, empty or not, that the wanted config may not read."""


@dataclass(frozen=True)
class Observed:
    deployment: Deployment
    server: ServerState | None = None
    """None while the server does not answer."""
    stored: StoredCluster | None = None
    """None while the database cannot be reached from here."""
    stale_indexes: int = 0
    """Visibility indexes that are not of the kind that the spec asks for."""
    silence: str = ""
    """Why a running server does not answer."""
