"""What is wrong with a spec whose shape is right: whatever its release would ignore or refuse."""

from collections.abc import Iterator

from temporal_ops.core import releases
from temporal_ops.core.config_check import config_faults, maybe_backported
from temporal_ops.core.config_constraints import normalised
from temporal_ops.core.config_values import switched_on
from temporal_ops.core.dynamic_config import (
    FAIRNESS,
    QueueSetting,
    entries_of,
    identity_of,
    merged,
    our_defaults,
    own_entries,
    queue_entries,
)
from temporal_ops.core.stranding import is_twin
from temporal_ops.spec.cluster import minor_of
from temporal_ops.spec.document import Fault
from temporal_ops.spec.load import nearest
from temporal_ops.spec.model import Spec

_ID_LENGTH, _ID_COLUMN = "limit.maxidlength", 255
_FEW_SHARDS = 16


def spec_faults(spec: Spec, *, with_defaults: bool = True) -> list[Fault]:
    """`with_defaults=False` judges the spec's entries against the release's defaults alone."""
    beside = merged(queue_entries(spec), our_defaults(spec) if with_defaults else {})
    in_config = [*config_faults(own_entries(spec), spec.cluster.version, beside), *_contradictions(spec)]
    faults = [Fault(("dynamicConfig", *fault.location), fault.message) for fault in in_config]
    return [*faults, *_idle_weights(spec), *_archival(spec)]


def spec_warnings(spec: Spec) -> Iterator[str]:
    """What may be meant, but seldom is."""
    version = spec.cluster.version
    if spec.target.local is None and spec.cluster.shards < _FEW_SHARDS:
        yield (
            f"cluster.shards is {spec.cluster.shards}, which caps throughput and can never be raised; "
            "for production, start with 512"
        )
    yield from release_warnings(list(spec.dynamic_config), version)
    listed = [namespace.name for namespace in spec.namespaces]
    named = {
        normalised(entry.constraints).get("namespace") for entries in spec.dynamic_config.values() for entry in entries
    }
    for name in sorted(name for name in named - {*listed, "temporal-system"} if name and not is_twin(name)):
        guess = nearest(name, listed)
        yield f"dynamicConfig names the namespace {name}, which the spec does not list" + (
            f"; did you mean {guess}?" if guess else ""
        )


def release_warnings(keys: list[str], version: str) -> Iterator[str]:
    if (known := releases.release(version).version) != version:
        yield f"there is no data for Temporal {version} itself, so keys were checked against {known}"
    for key in keys:
        if maybe_backported(key, version):
            yield f"{key} is not in Temporal {known}; make sure that {version} has it"


def _contradictions(spec: Spec) -> Iterator[Fault]:
    from_queues = entries_of(queue_entries(spec))
    for key, entries in spec.dynamic_config.items():
        for index, entry in enumerate(entries):
            _, winner = from_queues.get((key.lower(), identity_of(entry.constraints)), (key, None))
            if winner and winner["value"] != entry.value:
                yield Fault((key, index), f"the queue's own entry under namespaces sets {winner['value']}; keep one")
            if key.lower() == _ID_LENGTH and type(entry.value) is int and entry.value > _ID_COLUMN:
                yield Fault((key, index), f"PostgreSQL stores ids of up to {_ID_COLUMN} characters; go no higher")


def _idle_weights(spec: Spec) -> Iterator[Fault]:
    fairness = QueueSetting.of(merged(queue_entries(spec), own_entries(spec)), FAIRNESS, spec.cluster.version)
    for outer, namespace in enumerate(spec.namespaces):
        for inner, queue in enumerate(namespace.queues):
            at = ("namespaces", outer, "queues", inner, "weights")
            if not queue.weights:
                continue
            if minor_of(spec.cluster.version) < 30:
                yield Fault(at, f"Temporal {spec.cluster.version} would ignore weights, which came with 1.30")
            elif queue.per_key_rate_limit is None and not switched_on(
                fairness.value(namespace.name, queue.name, "Activity")
            ):
                yield Fault(at, "weights do nothing without `fairness: true` or a perKeyRateLimit; add one")


def _archival(spec: Spec) -> Iterator[Fault]:
    store = spec.cluster.archival
    for index, namespace in enumerate(spec.namespaces):
        if namespace.archive and not store:
            yield Fault(("namespaces", index, "archive"), "say where to: add cluster.archival.destination")
    if store and store.is_folder and (kubernetes := spec.target.kubernetes):
        mounts = [f"file://{mount.get('mountPath')}".rstrip("/") for mount in kubernetes.pods.extra_volume_mounts]
        if not any(f"{store.destination}/".startswith(f"{mount}/") for mount in mounts):
            yield Fault(
                ("cluster", "archival"),
                "this folder would vanish with its pod; use S3, or mount a shared volume with pods.extraVolumeMounts",
            )
