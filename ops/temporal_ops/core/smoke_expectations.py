"""What a spec promises, in the terms of the smoke checks."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from temporal_ops.core.dynamic_config import (
    FAIRNESS,
    READ_PARTITIONS,
    UPSTREAM_PARTITIONS,
    DynamicConfig,
    QueueSetting,
    wanted_config,
)
from temporal_ops.core.smoke_twins import Twin, twins
from temporal_ops.spec.cluster import minor_of
from temporal_ops.spec.model import Spec
from temporal_smoke.expectations import RESERVED, Expectations, Feature, Limits, QueueSettings, Scope

_QUEUES_NAMED = 2
_PAYLOAD_LIMIT, _UPSTREAM_PAYLOAD_BYTES = "limit.blobSize.error", 2 * 1024 * 1024


def expectations(spec: Spec, namespace: str = RESERVED) -> Expectations:
    """For checks that run in `namespace`. Outside the reserved one there are no twins."""
    config, minor = wanted_config(spec), minor_of(spec.cluster.version)
    home = _scope(_Settings(config, namespace), minor)
    differing = []
    for twin in twins(spec) if home.reserved else ():
        scope = _scope(_Settings(config, twin.namespace, twin.settings), minor, _describe(twin))
        if (scope.features, scope.partitions) != (home.features, home.partitions):
            differing.append(scope)
    queues = tuple(
        QueueSettings(
            owner.name, queue.name, queue.partitions, queue.rate_limit, queue.per_key_rate_limit, queue.weights
        )
        for owner in spec.namespaces
        for queue in owner.queues
    )
    if any(re.fullmatch(r"admin\.matching\w+DispatchRate", key, re.IGNORECASE) for key in config):
        # A queue's partitions are worked out from the stock ceiling on each one's dispatch rate.
        queues = tuple(replace(queue, partitions=None) for queue in queues)
    return Expectations(home, tuple(differing), queues, _limits(spec, config, namespace))


class _Settings:
    """The dynamic config as one namespace sees it."""

    def __init__(self, config: DynamicConfig, namespace: str, own: Mapping[str, Any] | None = None) -> None:
        self._config, self.namespace, self._own = config, namespace, own or {}

    def get(self, key: str, default: Any) -> Any:
        return self._own.get(key, QueueSetting(self._config, key, default).value(self.namespace, None))


def _scope(settings: _Settings, minor: int, stands_for: str = "") -> Scope:
    fairness = settings.get(FAIRNESS, False)
    switches = {
        Feature.FAIRNESS: fairness,
        Feature.PRIORITY: fairness or minor >= 33 or settings.get("matching.useNewMatcher", minor >= 31),
        Feature.NEXUS: minor >= 31 or settings.get("system.enableNexus", True),
        Feature.SCHEDULES: settings.get("frontend.enableSchedules", True),
        Feature.STANDALONE_ACTIVITIES: settings.get("activity.enableStandalone", minor >= 32),
        Feature.UPDATES: settings.get("frontend.enableUpdateWorkflowExecution", True),
        Feature.WORKER_VERSIONING: settings.get("system.enableDeploymentVersions", True),
    }
    # A switch that is being turned gradually is a map, and could be either way.
    features = {feature: value for feature, value in switches.items() if isinstance(value, bool)}
    if features.get(Feature.NEXUS) and not _nexus_can_call_back(settings, minor):
        features[Feature.NEXUS] = False
    return Scope(settings.namespace, features, settings.get(READ_PARTITIONS, UPSTREAM_PARTITIONS), stands_for)


def _nexus_can_call_back(settings: _Settings, minor: int) -> bool:
    """Before 1.31, no operation starts until the server is told where results go."""
    return bool(
        minor >= 31
        or settings.get("component.nexusoperations.callback.endpoint.template", None)
        or (minor == 30 and settings.get("component.nexusoperations.useSystemCallbackURL", False))
    )


def _limits(spec: Spec, config: DynamicConfig, namespace: str) -> Limits:
    settings, upstream = _Settings(config, namespace), Limits()
    return Limits(
        payload_bytes=settings.get(_PAYLOAD_LIMIT, _UPSTREAM_PAYLOAD_BYTES),
        payload_bytes_elsewhere={
            other.name: _Settings(config, other.name).get(_PAYLOAD_LIMIT, _UPSTREAM_PAYLOAD_BYTES)
            for other in spec.namespaces
        },
        history_events=settings.get("limit.historyCount.error", upstream.history_events),
        history_bytes=settings.get("limit.historySize.error", upstream.history_bytes),
    )


def _describe(twin: Twin) -> str:
    more = len(twin.queues) - _QUEUES_NAMED
    return ", ".join(twin.queues[:_QUEUES_NAMED]) + (f" and {more} more" if more > 0 else "")
