"""Builds the dynamic config that a spec asks for, and reads values out of one as the server would."""

import json
from typing import Any

from temporal_ops.core import defaults
from temporal_ops.spec.model import Spec

# Temporal's own shape: each key has a list of {value, constraints}.
DynamicConfig = dict[str, list[dict[str, Any]]]

READ_PARTITIONS = "matching.numTaskqueueReadPartitions"
WRITE_PARTITIONS = "matching.numTaskqueueWritePartitions"
FAIRNESS = "matching.enableFairness"
UPSTREAM_PARTITIONS = 4


def wanted_config(spec: Spec) -> DynamicConfig:
    """Queue settings, then the spec's own entries, then our defaults: of equal constraints, the first is kept."""
    config: DynamicConfig = {}
    spellings: dict[str, str] = {}
    seen: set[tuple[str, str]] = set()

    def add(key: str, value: Any, constraints: dict[str, Any]) -> None:
        # The server ignores a key's case, so two spellings must become one list.
        key = spellings.setdefault(key.lower(), key)
        identity = (key, json.dumps(constraints, sort_keys=True))
        if identity not in seen:
            seen.add(identity)
            config.setdefault(key, []).append({"value": value, "constraints": constraints})

    for namespace in spec.namespaces:
        for queue in namespace.queues:
            scope = {"namespace": namespace.name, "taskQueueName": queue.name}
            if queue.partitions is not None:
                add(READ_PARTITIONS, queue.partitions, dict(scope))
                add(WRITE_PARTITIONS, queue.partitions, dict(scope))
            if queue.fairness is not None:
                add(FAIRNESS, queue.fairness, dict(scope))
    for key, entries in spec.dynamic_config.items():
        for entry in entries:
            add(key, entry.value, dict(entry.constraints))
    mtls = spec.target.local is None and spec.cluster.transport == "mtls"
    for key, value in defaults.dynamic_config(spec.cluster, mtls=mtls).items():
        add(key, value, {})
    return config


class QueueSetting:
    """One task-queue key of a config, indexed for look-ups."""

    def __init__(self, config: DynamicConfig, key: str, default: Any) -> None:
        self._default = default
        self.values: dict[tuple[Any, Any, Any], Any] = {}
        for spelling, entries in config.items():
            if spelling.lower() == key.lower():
                for entry in entries:
                    scope = {name.lower(): value for name, value in entry.get("constraints", {}).items()}
                    place = (scope.get("namespace"), scope.get("taskqueuename"), scope.get("tasktype"))
                    self.values.setdefault(place, entry["value"])

    def value(self, namespace: str | None, queue: str | None, task_type: str | None = None) -> Any:
        """The value in force, from the constraint sets that the server tries, in its order."""
        for place in (
            (namespace, queue, task_type),
            (namespace, queue, None),
            (None, queue, None),
            (namespace, None, None),
            (None, None, None),
        ):
            if place in self.values:
                return self.values[place]
        return self._default
