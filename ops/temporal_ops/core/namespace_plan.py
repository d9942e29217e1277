"""The steps for what Temporal stores: namespaces, search attributes, archival and queue limits."""

import math
from collections.abc import Collection, Iterator
from datetime import timedelta

from temporal_ops.core import steps
from temporal_ops.core.observed import NamespaceState, QueueLimits, ServerState
from temporal_ops.spec.base import format_duration
from temporal_ops.spec.model import Spec
from temporal_ops.spec.namespaces import Namespace

# The history scanner deletes any closed run that is this much older than the current retention.
_SCANNER_MARGIN = timedelta(days=90)


def server_steps(spec: Spec, server: ServerState, doomed: Collection[str] = ()) -> Iterator[steps.ServerStep]:
    for namespace in spec.namespaces:
        limits = {
            queue.name: QueueLimits(queue.rate_limit, queue.per_key_rate_limit, queue.weights)
            for queue in namespace.queues
        }
        limited = frozenset(queue for queue, each in limits.items() if each.in_force)
        state = server.namespaces.get(namespace.name)
        if state is None:
            reason = f"create namespace {namespace.name}, with retention {format_duration(namespace.retention)}"
            yield steps.CreateNamespace(reason, namespace.name, namespace.retention, limited)
            state = NamespaceState(namespace.retention, limited_queues=limited)
        if spec.cluster.archival and namespace.archive not in (None, state.archive.enabled):
            yield _archival(namespace, spec.cluster.archival.destination)
        if state.retention != namespace.retention:
            yield _retention(namespace, state)
        yield from _attributes(namespace, state)
        yield from _limits(namespace.name, limits, limited, state)
    for name in dict.fromkeys(doomed):
        if name in server.unlisted:
            yield steps.DeleteNamespace(f"delete namespace {name}, with all its workflows, for good", name)


def kept(spec: Spec, server: ServerState, doomed: Collection[str] = ()) -> Iterator[str]:
    """What the cluster has beyond the spec. None of it goes unless it is named."""
    for name in sorted(server.unlisted.keys() - set(doomed)):
        yield f"namespace {name} is not in the spec and is kept; `apply --delete-namespace` deletes it"
    for name in doomed:
        if name not in server.unlisted:
            yield f"there is no namespace {name} to delete"
    for namespace in spec.namespaces:
        state = server.namespaces.get(namespace.name)
        if state and (extra := sorted(state.search_attributes.keys() - namespace.search_attributes.keys())):
            yield f"search attributes of {namespace.name} that are not in the spec are kept: {', '.join(extra)}"


def _archival(namespace: Namespace, destination: str) -> steps.SetArchival:
    if namespace.archive:
        reason = f"archive {namespace.name} to {destination}, starting with the workflows that close from now on"
    else:
        reason = f"stop archiving {namespace.name}; what is in the archive stays"
    return steps.SetArchival(reason, namespace.name, bool(namespace.archive))


def _retention(namespace: Namespace, state: NamespaceState) -> steps.SetRetention:
    old, new = format_duration(state.retention), format_duration(namespace.retention)
    details = []
    if state.applied_retention not in (None, old):
        details.append(f"drift: the last apply set {state.applied_retention}, and {old} was set by hand")
    if namespace.retention < state.retention:
        details.append(f"workflows that close from now on are deleted after {new}")
        details.append(f"this frees nothing yet: the {state.closed_runs:,} that have closed keep their {old}")
        if state.retention > (limit := namespace.retention + _SCANNER_MARGIN):
            details.append(f"but within 12h, the scanner deletes any that closed over {format_duration(limit)} ago")
    else:
        details.append(f"this applies to workflows that close from now on; closed ones are still deleted after {old}")
    reason = f"change retention of {namespace.name}: {old} -> {new}"
    return steps.SetRetention(reason, namespace.name, namespace.retention, details=tuple(details))


def _attributes(namespace: Namespace, state: NamespaceState) -> Iterator[steps.AddSearchAttributes]:
    missing: dict[str, str] = {
        key: kind for key, kind in namespace.search_attributes.items() if key not in state.search_attributes
    }
    if missing:
        listed = ", ".join(f"{key} ({kind})" for key, kind in missing.items())
        yield steps.AddSearchAttributes(f"add search attributes to {namespace.name}: {listed}", namespace.name, missing)


def _limits(
    namespace: str, wanted: dict[str, QueueLimits], limited: frozenset[str], state: NamespaceState
) -> Iterator[steps.ServerStep]:
    """A queue is noted before it gets limits and until it has lost them, wherever an apply is cut off."""
    noted = state.limited_queues | limited
    if fresh := sorted(limited - state.limited_queues):
        yield steps.NoteLimitedQueues(f"note in {namespace} that the spec limits {', '.join(fresh)}", namespace, noted)
    for queue in {**wanted, **dict.fromkeys(sorted(noted))}:
        old, new = state.queues.get(queue, QueueLimits()), wanted.get(queue, QueueLimits())
        if changes := list(_limit_changes(old, new)):
            details = [f"drift: {old.changed_by} set a rate by hand"] if old.changed_by else []
            if old.weights != new.weights:
                details.append("tasks that already wait keep their old weights")
            reason = f"set limits of queue {namespace}/{queue}: {', '.join(changes)}"
            yield steps.SetQueueLimits(reason, namespace, queue, old, new, details=tuple(details))
    if freed := sorted(noted - limited):
        reason = f"note in {namespace} that the spec no longer limits {', '.join(freed)}"
        yield steps.NoteLimitedQueues(reason, namespace, limited)


def _limit_changes(old: QueueLimits, new: QueueLimits) -> Iterator[str]:
    pairs = {
        "rateLimit": (old.rate_limit, new.rate_limit),
        "perKeyRateLimit": (old.per_key_rate_limit, new.per_key_rate_limit),
    } | {f"weight of {key}": (old.weights.get(key), new.weights.get(key)) for key in {**old.weights, **new.weights}}
    for label, (before, after) in pairs.items():
        # The server keeps about six digits.
        if before != after and (before is None or after is None or not math.isclose(before, after, rel_tol=1e-5)):
            yield f"{label} " + " -> ".join("none" if value is None else f"{value:g}" for value in (before, after))
