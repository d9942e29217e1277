"""Changes that are refused before anything is touched."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator

from temporal_ops.core.config_constraints import described
from temporal_ops.core.config_values import switched_on
from temporal_ops.core.dynamic_config import (
    EVERYWHERE,
    READ_PARTITIONS,
    WRITE_PARTITIONS,
    DynamicConfig,
    Place,
    QueueSetting,
    merged,
    own_entries,
    places_of,
    queue_entries,
)
from temporal_ops.core.observed import Deployment, NamespaceState, Observed, ServerState, StoredCluster
from temporal_ops.core.stranding import MIGRATION, NEW_MATCHER, Reach, is_twin, place_of, tally
from temporal_ops.core.upgrade_path import refuse_unsafe_hop
from temporal_ops.errors import Refused
from temporal_ops.spec.base import format_duration
from temporal_ops.spec.model import Spec
from temporal_ops.spec.namespaces import Namespace, columns_for
from temporal_smoke.expectations import is_reserved

_GOSSIP_TLS = "system.enableRingpopTLS"


def refuse(refusals: Iterable[str]) -> None:
    if lines := list(dict.fromkeys(refusals)):
        raise Refused("\n".join(lines))


def refusals(spec: Spec, observed: Observed, wanted: DynamicConfig, doomed: Collection[str] = ()) -> Iterator[str]:
    """For `plan` and `apply`, which put partition changes in order by themselves."""
    deployment, stored = observed.deployment, observed.stored
    running = any(component.running for component in deployment.components)
    yield from _identity(spec, observed.server or deployment)
    if deployment.version not in (None, spec.cluster.version):
        yield (
            f"cluster.version is {spec.cluster.version}, but this cluster runs {deployment.version}; "
            "move it with `temporal-ops upgrade`, or set it back"
        )
        return
    if running:
        yield from _split_ring(deployment.dynamic_config, wanted)
    if stored:
        yield from _stored_cluster(spec, stored, deployment.dynamic_config)
        yield from _other_database(observed, stored)
    if stored and stored.live_members and not running and deployment.version is None:
        yield (
            f"other servers are running on this database ({', '.join(stored.live_members[:4])}), and two rings would "
            "take shards from each other; stop them, and apply again once their heartbeats are 20 s old"
        )
    yield from _unread_tables(spec.cluster.version, stored, deployment.dynamic_config, wanted)
    yield from _deletions(spec, observed.server, doomed)
    if observed.server:
        yield from _namespaces(spec, observed.server)


def deployment_refusals(
    spec: Spec, stored: StoredCluster, deployed: DynamicConfig | None, wanted: DynamicConfig
) -> Iterator[str]:
    """For Helm and Ansible, which go from `deployed` to `wanted` in one step."""
    version = spec.cluster.version
    yield from _stored_cluster(spec, stored, deployed)
    yield from _unread_tables(version, stored, deployed, wanted)
    new = Reach(wanted, version)
    if stranded := [each for each in stored.unread if each.backlog.tasks and new.misses_partition(each)]:
        yield (
            f"{tally(stranded)} wait in partitions that this config would not read; keep {READ_PARTITIONS} at "
            f"{max(each.partition for each in stranded) + 1} or more, and {WRITE_PARTITIONS} low, until they have run"
        )
    if stored.live_members and deployed is not None:
        yield from _split_ring(deployed, wanted)
        yield from _partitions_in_one_step(Reach(deployed, version), new)


def _identity(spec: Spec, seen: ServerState | Deployment | StoredCluster) -> Iterator[str]:
    if seen.shards not in (None, spec.cluster.shards):
        yield (
            f"cluster.shards is {spec.cluster.shards}, but this cluster has {seen.shards} and the count is fixed "
            f"for life; set it back to {seen.shards}, or make a new cluster"
        )
    if seen.cluster_name not in (None, spec.cluster.name):
        yield f"cluster.name is {spec.cluster.name!r}, but this cluster is {seen.cluster_name!r} for life; set it back"


def _stored_cluster(spec: Spec, stored: StoredCluster, deployed: DynamicConfig | None) -> Iterator[str]:
    if stored.replicated:
        yield "this database belongs to a cluster that is set up to replicate to others, which is not supported"
        return
    yield from _identity(spec, stored)
    if stored.shards is not None:
        try:
            refuse_unsafe_hop(stored.version, stored.schemas, spec.cluster.version, stored.newest_version)
        except Refused as refusal:
            yield str(refusal)
    if deployed is None and stored.version is None:
        yield from _adopted_partitions(spec, stored)


def _adopted_partitions(spec: Spec, stored: StoredCluster) -> Iterator[str]:
    """Our default of one partition is for clusters that we create."""
    version = spec.cluster.version
    chosen = QueueSetting.of(merged(queue_entries(spec), own_entries(spec)), READ_PARTITIONS, version)
    if unchosen := [each.partition for each in stored.unread if each.partition and not chosen.source(*place_of(each))]:
        count = max(max(unchosen) + 1, chosen.value(*EVERYWHERE))
        yield (
            f"this database's queues have {count} partitions, and the spec does not say how many to keep; add to "
            f"dynamicConfig `{READ_PARTITIONS}: [{{value: {count}}}]` and `{WRITE_PARTITIONS}: [{{value: {count}}}]`, "
            "or write the spec with `temporal-ops import`"
        )


def _other_database(observed: Observed, stored: StoredCluster) -> Iterator[str]:
    if observed.server and observed.server.cluster_id not in (None, stored.cluster_id):
        yield (
            "the spec's database is not the one that the running cluster uses, so every workflow would be left "
            "behind; set it back, or copy the data there first"
        )


def _split_ring(deployed: DynamicConfig | None, wanted: DynamicConfig) -> Iterator[str]:
    if deployed is not None:
        old, new = (
            switched_on(QueueSetting(each, _GOSSIP_TLS, False).value(*EVERYWHERE)) for each in (deployed, wanted)
        )
        if old != new:
            yield (
                f"servers with and without {_GOSSIP_TLS} cannot form one ring, so cluster.transport cannot change in "
                "a rolling restart; stop every server first (`temporal-ops down`)"
            )


def _partitions_in_one_step(old: Reach, new: Reach) -> Iterator[str]:
    """Servers load a config at different moments, so the old and the new are in force together."""
    places = [place for place in places_of(old.read, old.write, new.read, new.write) if not is_twin(place.namespace)]
    if place := _first(place for place in places if old.writes(place) > new.reads(place)):
        yield (
            f"read partitions cannot go to {new.reads(place)} for {described(place.constraints)} while servers write "
            f"to {old.writes(place)}; lower {WRITE_PARTITIONS} first and let them empty, as `apply` does"
        )
    if place := _first(place for place in places if new.writes(place) > old.reads(place)):
        yield (
            f"write partitions cannot go to {new.writes(place)} for {described(place.constraints)} while servers read "
            f"{old.reads(place)}; raise {READ_PARTITIONS} first, as `apply` does"
        )


def _first(places: Iterable[Place]) -> Place | None:
    return next(iter(places), None)


def _unread_tables(
    version: str, stored: StoredCluster | None, deployed: DynamicConfig | None, wanted: DynamicConfig
) -> Iterator[str]:
    new = Reach(wanted, version)
    old = None if deployed is None else Reach(deployed, version)
    cure = f"from 1.30, with {NEW_MATCHER} and (before 1.32) {MIGRATION} on, a backlog survives the switch"
    if stored is None:
        if old and (places := new.blind_switches(old)):
            yield (
                f"switching fairness or the matcher for {described(places[0].constraints)} strands any waiting tasks, "
                f"and the database cannot be asked for them; start the cluster unchanged first; {cure}"
            )
    elif lost := [
        each
        for each in stored.unread
        if each.backlog.tasks
        and (new.misses_tasks(each) and not old.misses_tasks(each) if old else new.misses_table(each))
    ]:
        yield f"this fairness or matcher setting would strand {tally(lost)}; let them run first; {cure}"


def _deletions(spec: Spec, server: ServerState | None, doomed: Collection[str]) -> Iterator[str]:
    for name in doomed:
        if name in (namespace.name for namespace in spec.namespaces):
            yield f"namespace {name} is in the spec; take it out before you delete it"
        elif name == "temporal-system" or is_reserved(name):
            yield f"namespace {name} is not yours to delete"
        elif server and name in server.unlisted and (count := server.unlisted[name].open_runs):
            yield f"namespace {name} has {count:,} running workflows; let them end, or terminate them, first"


def _namespaces(spec: Spec, server: ServerState) -> Iterator[str]:
    for namespace in spec.namespaces:
        if state := server.namespaces.get(namespace.name):
            yield from _attributes(namespace, state)
            if "retention" not in namespace.model_fields_set and state.retention > namespace.retention:
                yield (
                    f"namespace {namespace.name} keeps closed workflows for {format_duration(state.retention)}, and "
                    f"the spec's silence would make that {format_duration(namespace.retention)}; give its retention"
                )
    yield from _archives(spec, server)


def _attributes(namespace: Namespace, state: NamespaceState) -> Iterator[str]:
    for name, kind in namespace.search_attributes.items():
        if (stored := state.search_attributes.get(name, kind)) != kind:
            yield (
                f"search attribute {name} in {namespace.name} is stored as {stored} and cannot become {kind}; "
                "add one with a new name"
            )
    added: dict[str, str] = {
        name: kind for name, kind in namespace.search_attributes.items() if name not in state.search_attributes
    }
    for column, count in Counter([*state.search_attributes.values(), *added.values()]).items():
        if count > columns_for(column) and column in added.values():
            yield (
                f"with those that it already has, {namespace.name} would need {count} {column} search attributes, and "
                f"has room for {columns_for(column)}; remove one with `temporal operator search-attribute remove`"
            )


def _archives(spec: Spec, server: ServerState) -> Iterator[str]:
    asked = {namespace.name for namespace in spec.namespaces if namespace.archive}
    store = spec.cluster.archival
    for name, state in {**server.namespaces, **server.unlisted}.items():
        if store is None and state.archive.enabled and name not in asked:
            yield (
                f"namespace {name} is archived, and without cluster.archival its workflows would be deleted "
                "unarchived; keep cluster.archival until `archive: false` has been applied"
            )
        elif store and name in asked and state.archive.lies_outside(store.destination):
            yield (
                f"namespace {name} archives to {state.archive.uri}, which Temporal never lets change; set "
                "cluster.archival.destination back, or drop the namespace's `archive` key to leave it as it is"
            )
