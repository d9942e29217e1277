"""Builds the dynamic config that a spec asks for, and reads values out of one as the server would."""

import itertools
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, Self

from temporal_ops.core import defaults, releases, smoke_twins
from temporal_ops.core.config_constraints import normalised
from temporal_ops.spec.local import LocalSettings
from temporal_ops.spec.model import Spec

# Temporal's own shape: each key has a list of {value, constraints}.
DynamicConfig = dict[str, list[dict[str, Any]]]

READ_PARTITIONS = "matching.numTaskqueueReadPartitions"
WRITE_PARTITIONS = "matching.numTaskqueueWritePartitions"
FAIRNESS = "matching.enableFairness"
UPSTREAM_PARTITIONS = 4


def wanted_config(spec: Spec) -> DynamicConfig:
    return merged(
        queue_entries(spec), own_entries(spec), _from_triples(smoke_twins.twin_entries(spec)), our_defaults(spec)
    )


def queue_entries(spec: Spec) -> DynamicConfig:
    """What the `partitions` and `fairness` of the spec's queues stand for."""
    return _from_triples(
        (key, value, Place(namespace.name, queue.name).constraints)
        for namespace in spec.namespaces
        for queue in namespace.queues
        for key, value in (
            (READ_PARTITIONS, queue.partitions),
            (WRITE_PARTITIONS, queue.partitions),
            (FAIRNESS, queue.fairness),
        )
        if value is not None
    )


def own_entries(spec: Spec) -> DynamicConfig:
    return {
        key: [{"value": entry.value, "constraints": dict(entry.constraints)} for entry in entries]
        for key, entries in spec.dynamic_config.items()
    }


def our_defaults(spec: Spec) -> DynamicConfig:
    mtls = spec.target.local is None and spec.cluster.transport == "mtls"
    values = defaults.dynamic_config(spec.cluster, mtls=mtls, history_mebibytes=_history_mebibytes(spec))
    return _from_triples((key, value, {}) for key, value in values.items())


def _history_mebibytes(spec: Spec) -> int | None:
    if spec.target.kubernetes:
        return spec.target.kubernetes.services.history.go_mebibytes
    return None if spec.target.hosts else (spec.target.local or LocalSettings()).go_mebibytes


def merged(*configs: DynamicConfig) -> DynamicConfig:
    """Of entries with one key and equal constraints, the first is kept, as the server would."""
    spellings: dict[str, str] = {}
    whole: DynamicConfig = {}
    for (name, _), (key, entry) in entries_of(*configs).items():
        # The server ignores a key's case, so two spellings must become one list.
        whole.setdefault(spellings.setdefault(name, key), []).append(entry)
    return whole


def entries_of(*configs: DynamicConfig) -> dict[tuple[str, str], tuple[str, dict[str, Any]]]:
    """Each entry that can match, with its key, under what tells it apart for the server."""
    entries: dict[tuple[str, str], tuple[str, dict[str, Any]]] = {}
    for config in configs:
        for key, listed in config.items():
            for entry in listed:
                entries.setdefault((key.lower(), identity_of(entry.get("constraints") or {})), (key, entry))
    return entries


def identity_of(constraints: Mapping[str, Any]) -> str:
    return repr(normalised(constraints))


def _from_triples(triples: Iterable[tuple[str, Any, dict[str, Any]]]) -> DynamicConfig:
    config: DynamicConfig = {}
    for key, value, constraints in triples:
        config.setdefault(key, []).append({"value": value, "constraints": constraints})
    return config


class Place(NamedTuple):
    """The constraints of an entry, or a queue to look a value up for. None stands for any that no entry names."""

    namespace: str | None = None
    queue: str | None = None
    task_type: str | None = None

    @property
    def constraints(self) -> dict[str, Any]:
        return {name: value for name, value in zip(_PLACE_CONSTRAINTS, self, strict=True) if value is not None}


_PLACE_CONSTRAINTS = ("namespace", "taskQueueName", "taskType")
EVERYWHERE = Place()


class QueueSetting:
    """One key of a config, indexed for look-ups by namespace and queue."""

    def __init__(self, config: DynamicConfig, key: str, default: Any, queue_defaults: Mapping[str, Any] | None = None):
        self._defaults = {Place(queue=queue): value for queue, value in (queue_defaults or {}).items()}
        self._defaults[EVERYWHERE] = default
        self.values: dict[Place, Any] = {}
        for spelling, entries in config.items():
            if spelling.lower() == key.lower():
                for entry in entries:
                    constraints = normalised(entry.get("constraints") or {})
                    if constraints.keys() <= set(_PLACE_CONSTRAINTS):
                        self.values.setdefault(Place(*map(constraints.get, _PLACE_CONSTRAINTS)), entry.get("value"))

    @classmethod
    def of(cls, config: DynamicConfig, key: str, version: str) -> Self:
        """With the release's defaults. A key that the release does not read is None everywhere."""
        setting = releases.release(version).settings.get(key.lower())
        return cls(config, key, setting.default, setting.queue_defaults) if setting else cls({}, key, None)

    def value(self, namespace: str | None, queue: str | None, task_type: str | None = None) -> Any:
        place = self._match(namespace, queue, task_type)
        return self.values[place] if place in self.values else self._defaults[place]

    def source(self, namespace: str | None, queue: str | None, task_type: str | None = None) -> Place | None:
        """The entry that gives the value; None for a default."""
        place = self._match(namespace, queue, task_type)
        return place if place in self.values else None

    def _match(self, namespace: str | None, queue: str | None, task_type: str | None) -> Place:
        """The first of the constraint sets that the server tries, in its order."""
        tried = [Place(namespace, queue, task_type), Place(namespace, queue)] if namespace and queue else []
        tried += [Place(queue=queue)] if queue else []
        tried += [Place(namespace), EVERYWHERE]
        return next(place for place in tried if place in self.values or place in self._defaults)


def places_of(*settings: QueueSetting, also: Iterable[Place] = ()) -> list[Place]:
    """Every queue gets, from each of the settings, the value of one of these places. The least specific come first."""
    named = dict.fromkeys([EVERYWHERE, *(place for setting in settings for place in setting.values), *also])
    namespaces = [place.namespace for place in named if place.namespace and not place.queue]
    queues = [place.queue for place in named if place.queue and not place.namespace]
    named |= dict.fromkeys(itertools.starmap(Place, itertools.product(namespaces, queues)))
    return sorted(named, key=lambda place: (len(place.constraints), place.queue is not None))
