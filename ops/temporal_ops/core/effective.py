"""The dynamic-config values that one queue gets, and where each comes from."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from temporal_ops.core import releases
from temporal_ops.core.config_constraints import described
from temporal_ops.core.dynamic_config import (
    FAIRNESS,
    READ_PARTITIONS,
    WRITE_PARTITIONS,
    DynamicConfig,
    Place,
    QueueSetting,
    own_entries,
    queue_entries,
    wanted_config,
)
from temporal_ops.spec.model import Spec

_TASK_TYPES = ("Workflow", "Activity", "Nexus")


@dataclass(frozen=True)
class Effective:
    key: str
    task_types: tuple[str, ...]
    deployed: Any
    """None where nothing is deployed."""
    wanted: Any
    source: str


def effective_values(spec: Spec, deployed: DynamicConfig | None, namespace: str, queue: str) -> Iterator[Effective]:
    """For partitions, fairness, and any other task-queue key that has an entry."""
    version, wanted = spec.cluster.version, wanted_config(spec)
    settings = releases.release(version).settings
    layers = {"the queue's own settings": queue_entries(spec), "dynamicConfig": own_entries(spec)}
    for name in dict.fromkeys(
        map(str.lower, (READ_PARTITIONS, WRITE_PARTITIONS, FAIRNESS, *wanted, *(deployed or {})))
    ):
        if name not in settings or settings[name].scope != "TaskQueue":
            continue
        old, new = (QueueSetting.of(config, name, version) for config in (deployed or {}, wanted))
        alike: dict[tuple[Place | None, Place | None], list[str]] = {}
        for task_type in _TASK_TYPES:
            sources = (old.source(namespace, queue, task_type), new.source(namespace, queue, task_type))
            alike.setdefault(sources, []).append(task_type)
        for (_, source), task_types in alike.items():
            place = Place(namespace, queue, task_types[0])
            yield Effective(
                settings[name].key,
                tuple(task_types),
                None if deployed is None else old.value(*place),
                new.value(*place),
                _origin(layers, name, source, version),
            )


def _origin(layers: dict[str, DynamicConfig], key: str, source: Place | None, version: str) -> str:
    if source is None:
        return f"Temporal {version}'s default"
    for label, layer in layers.items():
        if source in QueueSetting(layer, key, None).values:
            return f"{label}, for {described(source.constraints)}" if label == "dynamicConfig" else label
    return "the toolkit's default"
