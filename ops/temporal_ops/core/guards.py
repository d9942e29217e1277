"""Changes that are refused before anything is touched."""

from collections.abc import Iterator

from temporal_ops.core.dynamic_config import READ_PARTITIONS, UPSTREAM_PARTITIONS, DynamicConfig, QueueSetting
from temporal_ops.core.observed import Observed
from temporal_ops.spec.model import Spec


def refusals(spec: Spec, observed: Observed, wanted: DynamicConfig) -> Iterator[str]:
    yield from _identity(spec, observed)
    if observed.deployment.dynamic_config is not None:
        yield from _fewer_partitions(observed.deployment.dynamic_config, wanted)
    yield from _retyped_attributes(spec, observed)


def _identity(spec: Spec, observed: Observed) -> Iterator[str]:
    seen = observed.server or observed.deployment
    if seen.shards not in (None, spec.cluster.shards):
        yield (
            f"cluster.shards is {spec.cluster.shards}, but this cluster has {seen.shards} and the count is fixed "
            f"for life; set it back to {seen.shards}, or make a new cluster"
        )
    if seen.cluster_name not in (None, spec.cluster.name):
        yield f"cluster.name is {spec.cluster.name!r}, but this cluster is {seen.cluster_name!r} for life; set it back"
    if (version := observed.deployment.version) not in (None, spec.cluster.version):
        yield f"cluster.version is {spec.cluster.version}, but this cluster runs {version}; set it back"


def _fewer_partitions(deployed: DynamicConfig, wanted: DynamicConfig) -> Iterator[str]:
    old, new = (QueueSetting(config, READ_PARTITIONS, UPSTREAM_PARTITIONS) for config in (deployed, wanted))
    for place in old.values | new.values:
        if new.value(*place) < old.value(*place):
            yield (
                f"{'/'.join(filter(None, place)) or 'every queue'} would go from {old.value(*place)} to "
                f"{new.value(*place)} partitions, which strands the tasks that wait in the others; set it back"
            )


def _retyped_attributes(spec: Spec, observed: Observed) -> Iterator[str]:
    for namespace in spec.namespaces:
        state = observed.server and observed.server.namespaces.get(namespace.name)
        for name, kind in namespace.search_attributes.items():
            if state and (stored := state.search_attributes.get(name, kind)) != kind:
                yield (
                    f"search attribute {name} in {namespace.name} is stored as {stored} and cannot become {kind}; "
                    "add one with a new name"
                )
