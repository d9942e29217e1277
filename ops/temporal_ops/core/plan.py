"""The difference between a spec and what was observed, as steps."""

import math
from collections.abc import Iterator

from temporal_ops.core import guards, steps
from temporal_ops.core.dynamic_config import DynamicConfig, wanted_config
from temporal_ops.core.observed import Deployment, NamespaceState, Observed, QueueLimits, ServerState
from temporal_ops.errors import Refused
from temporal_ops.spec.base import format_duration
from temporal_ops.spec.model import Spec
from temporal_ops.spec.namespaces import Namespace


def plan(spec: Spec, observed: Observed) -> list[steps.TargetStep | steps.ServerStep]:
    """A stopped cluster's namespaces cannot be seen, so its plan ends where it starts; plan again then."""
    config = wanted_config(spec)
    if refusals := list(guards.refusals(spec, observed, config)):
        raise Refused("\n".join(refusals))
    planned: list[steps.TargetStep | steps.ServerStep] = [*_deployment_steps(observed.deployment, config)]
    if observed.server:
        planned += server_steps(spec, observed.server)
    elif observed.deployment.version is None:
        planned += server_steps(spec, ServerState(spec.cluster.version, spec.cluster.shards, spec.cluster.name))
    return planned


def _deployment_steps(deployment: Deployment, config: DynamicConfig) -> Iterator[steps.TargetStep]:
    deployed = deployment.dynamic_config or {}
    if deployment.outdated:
        yield steps.Converge(f"bring the deployment in line: {'; '.join(deployment.outdated)}", config)
    elif changed := sorted(key for key in deployed | config if deployed.get(key) != config.get(key)):
        yield steps.SetDynamicConfig(f"change dynamic config, with no restart: {', '.join(changed)}", config)


def server_steps(spec: Spec, server: ServerState) -> Iterator[steps.ServerStep]:
    for namespace in spec.namespaces:
        state = server.namespaces.get(namespace.name)
        if state is None:
            reason = f"create namespace {namespace.name}, with retention {format_duration(namespace.retention)}"
            yield steps.CreateNamespace(reason, namespace.name, namespace.retention)
        yield from _namespace_steps(namespace, state or NamespaceState(namespace.retention))


def _namespace_steps(namespace: Namespace, state: NamespaceState) -> Iterator[steps.ServerStep]:
    name = namespace.name
    if state.retention != namespace.retention:
        change = f"{format_duration(state.retention)} -> {format_duration(namespace.retention)}"
        yield steps.SetRetention(f"change retention of {name}: {change}", name, namespace.retention)
    missing: dict[str, str] = {
        key: kind for key, kind in namespace.search_attributes.items() if key not in state.search_attributes
    }
    if missing:
        yield steps.AddSearchAttributes(f"add search attributes to {name}: {', '.join(missing)}", name, missing)
    for queue in namespace.queues:
        old = state.queues.get(queue.name, QueueLimits())
        new = QueueLimits(queue.rate_limit, queue.per_key_rate_limit, queue.weights)
        if changes := list(_limit_changes(old, new)):
            reason = f"set limits of queue {name}/{queue.name}: {', '.join(changes)}"
            yield steps.SetQueueLimits(reason, name, queue.name, old, new)


def _limit_changes(old: QueueLimits, new: QueueLimits) -> Iterator[str]:
    pairs = {
        "rateLimit": (old.rate_limit, new.rate_limit),
        "perKeyRateLimit": (old.per_key_rate_limit, new.per_key_rate_limit),
    } | {f"weight of {key}": (old.weights.get(key), new.weights.get(key)) for key in {**old.weights, **new.weights}}
    for label, (before, after) in pairs.items():
        # The server keeps about six digits.
        if before != after and (before is None or after is None or not math.isclose(before, after, rel_tol=1e-5)):
            yield f"{label} " + " -> ".join("none" if value is None else f"{value:g}" for value in (before, after))
