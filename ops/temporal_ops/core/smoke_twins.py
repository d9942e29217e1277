"""Reserved namespaces whose queues have the same dynamic config as the user's, for smoke checks to load freely.

Dynamic config can name a queue or a namespace. A twin is a namespace, so that each run can have queues of its own.
"""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from temporal_ops.spec.model import Spec
from temporal_ops.spec.namespaces import Queue
from temporal_smoke.expectations import RESERVED

# The keys that decide the order of dispatch, each with the field of a queue that sets it.
_KEYS = {
    "matching.numTaskqueueReadPartitions": "partitions",
    "matching.numTaskqueueWritePartitions": "partitions",
    "matching.enableFairness": "fairness",
    "matching.useNewMatcher": None,
}


@dataclass(frozen=True)
class Twin:
    namespace: str
    """Follows from the settings, so a twin's settings never change."""
    settings: dict[str, Any]
    queues: list[str]
    """As NAMESPACE/QUEUE, with * for a namespace's unlisted queues."""


def twins(spec: Spec) -> list[Twin]:
    """One for each distinct way in which the spec sets queues apart from the rest of the cluster."""
    found: dict[str, Twin] = {}
    for namespace in spec.namespaces:
        for queue in (*namespace.queues, None):
            if settings := _own_settings(spec, namespace.name, queue):
                name = f"{RESERVED}-{hashlib.sha256(json.dumps(settings).encode()).hexdigest()[:8]}"
                twin = found.setdefault(name, Twin(name, settings, []))
                twin.queues.append(f"{namespace.name}/{queue.name if queue else '*'}")
    return list(found.values())


def twin_entries(spec: Spec) -> Iterator[tuple[str, Any, dict[str, Any]]]:
    """The dynamic config that the twins need, as key, value and constraints."""
    for twin in twins(spec):
        for key, value in twin.settings.items():
            yield key, value, {"namespace": twin.namespace}


def _own_settings(spec: Spec, namespace: str, queue: Queue | None) -> dict[str, Any]:
    place = {("namespace", namespace)}
    if queue:
        place |= {("taskqueuename", queue.name), ("tasktype", "Activity")}
    settings = {}
    for key, field in _KEYS.items():
        candidates = [
            ({name.lower(): value for name, value in entry.constraints.items()}, entry.value)
            for spelling, entries in spec.dynamic_config.items()
            if spelling.lower() == key.lower()
            for entry in entries
        ]
        if queue and field and (value := getattr(queue, field)) is not None:
            candidates.insert(0, ({"namespace": namespace, "taskqueuename": queue.name}, value))
        if fitting := [(scope, value) for scope, value in candidates if scope and scope.items() <= place]:
            # The server prefers more constraints, and a queue's name to a namespace's.
            _, settings[key] = max(fitting, key=lambda entry: (len(entry[0]), "taskqueuename" in entry[0]))
    return settings
