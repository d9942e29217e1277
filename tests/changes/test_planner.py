"""The planner against a model of a cluster, cut off anywhere."""

import itertools
from dataclasses import replace
from datetime import timedelta

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from temporal_ops.core import guards, steps
from temporal_ops.core.backlog import QueueKey, StoredPartition
from temporal_ops.core.dynamic_config import READ_PARTITIONS as READ
from temporal_ops.core.dynamic_config import WRITE_PARTITIONS as WRITE
from temporal_ops.core.dynamic_config import wanted_config
from temporal_ops.core.effective import effective_values
from temporal_ops.core.observed import (
    Archive,
    Component,
    Deployment,
    NamespaceState,
    Observed,
    ServerState,
    StoredCluster,
)
from temporal_ops.core.plan import notes, plan
from temporal_ops.core.releases import release
from temporal_ops.core.spec_check import spec_faults
from temporal_ops.core.stranding import Reach
from temporal_ops.errors import Refused
from temporal_ops.spec.model import Spec

QUEUES = list(itertools.product(["a", "b", "unlisted"], ["q", "r", "unlisted"], ["Workflow", "Activity"]))
SCOPES = [
    {},
    {"namespace": "a"},
    {"namespace": "b"},
    {"taskQueueName": "q"},
    {"namespace": "a", "taskQueueName": "r"},
    {"namespace": "b", "taskQueueName": "q", "taskType": "Activity"},
]


def count(config, key, queue):
    """The server's look-up, written apart from the product's."""
    place = dict(zip(("namespace", "taskQueueName", "taskType"), queue, strict=True))
    for names in (place, ["namespace", "taskQueueName"], ["taskQueueName"], ["namespace"], []):
        for entry in config.get(key, []):
            if entry["constraints"] == {name: place[name] for name in names}:
                return entry["value"]
    return 4


def holding(queue, partition, fair=False, priority=3):
    stored = StoredPartition(QueueKey(queue[0], queue[1], queue[2].lower()), partition, fair, "", 1, 0)
    stored.backlog.add(priority, "", 0)
    return stored


class World:
    """A cluster whose every written partition holds tasks until they are waited for."""

    def __init__(self, spec):
        self.cluster = spec.cluster
        self.config = self.started_with = wanted_config(spec)
        self.namespaces, self.waiting = {}, set()
        self.apply(spec)

    def observe(self, spec):
        cluster = self.cluster
        reach = Reach(wanted_config(spec), cluster.version)
        unread = [each for each in itertools.starmap(holding, sorted(self.waiting)) if reach.may_miss(each)]
        listed = {namespace.name for namespace in spec.namespaces}
        states = [
            {name: state for name, state in self.namespaces.items() if (name in listed) == kind} for kind in (1, 0)
        ]
        return Observed(
            Deployment(cluster.version, cluster.shards, cluster.name, self.config, (Component("server", True),)),
            ServerState(cluster.version, cluster.shards, cluster.name, *states, cluster_id="id"),
            StoredCluster(
                cluster.shards,
                cluster.name,
                "id",
                schemas=release(cluster.version).schemas,
                version=cluster.version,
                live_members=("127.0.0.1:1",),
                unread=unread,
            ),
        )

    def apply(self, spec, cut_after=None):
        for step in plan(spec, self.observe(spec))[:cut_after]:
            if isinstance(step, steps.SetDynamicConfig):
                # The chart's and the roles' preflight sees each stage as one step.
                stored = replace(self.observe(spec).stored, unread=())
                assert list(guards.deployment_refusals(spec, stored, self.config, step.dynamic_config)) == []
                self.load(step.dynamic_config)
            else:
                self.perform(step)

    def load(self, config):
        for queue in QUEUES:
            # Some servers still have the old config while others have the new.
            most_written = max(count(each, WRITE, queue) for each in (self.config, config))
            assert most_written <= min(count(each, READ, queue) for each in (self.config, config))
            self.waiting |= {(queue, partition) for partition in range(most_written)}
        assert all(partition < count(config, READ, queue) for queue, partition in self.waiting)
        self.config = config

    def perform(self, step):
        state = self.namespaces.get(getattr(step, "namespace", None))
        match step:
            case steps.RollServers():
                self.started_with = self.config
            case steps.AwaitDrain():
                dropped = {each for each in self.waiting if each[1] >= count(step.dynamic_config, READ, each[0])}
                assert all(partition >= count(self.config, WRITE, queue) for queue, partition in dropped), "never ends"
                self.waiting -= dropped
            case steps.CreateNamespace():
                self.namespaces[step.namespace] = NamespaceState(step.retention, limited_queues=step.limited_queues)
            case steps.SetRetention():
                self.namespaces[step.namespace] = replace(state, retention=step.retention)
            case steps.AddSearchAttributes():
                attributes = {**state.search_attributes, **step.attributes}
                self.namespaces[step.namespace] = replace(state, search_attributes=attributes)
            case steps.NoteLimitedQueues():
                self.namespaces[step.namespace] = replace(state, limited_queues=step.queues)
            case steps.SetQueueLimits():
                self.namespaces[step.namespace] = replace(state, queues={**state.queues, step.queue: step.new})
            case _:
                raise AssertionError(step)


def spec(**parts):
    return Spec.model_validate({"name": "test", **parts})


@st.composite
def specs(draw):
    config = {READ: [], WRITE: [], "history.cacheTTL": draw(st.sampled_from([[], [{"value": "2h"}]]))}
    for scope in draw(st.lists(st.sampled_from(SCOPES), unique_by=str, max_size=3)):
        write = draw(st.integers(1, 4))
        config[WRITE].append({"value": write, "constraints": scope})
        config[READ].append({"value": draw(st.integers(write, 5)), "constraints": scope})
    optional = {"partitions": st.integers(1, 5), "fairness": st.booleans(), "rateLimit": st.integers(0, 2)}
    queue = st.fixed_dictionaries({"name": st.sampled_from("qr")}, optional=optional)
    namespace = st.fixed_dictionaries(
        {
            "name": st.sampled_from("ab"),
            "retention": st.sampled_from(["1d", "30d"]),
            "searchAttributes": st.dictionaries(st.sampled_from("XY"), st.just("Int")),
            "queues": st.lists(queue, unique_by=lambda each: each["name"]),
        }
    )
    drawn = spec(namespaces=draw(st.lists(namespace, unique_by=lambda each: each["name"])), dynamicConfig=config)
    assume(not spec_faults(drawn))
    return drawn


@settings(max_examples=100)
@given(specs(), st.lists(st.tuples(specs(), st.integers(0, 6)), max_size=2), specs(), st.lists(st.integers(0, 8)))
def test_no_state_on_the_way_strands_a_task_and_the_end_is_the_spec(first, abandoned, last, cuts):
    world = World(first)
    world.load(world.config)
    for other, cut in abandoned:
        world.apply(other, cut)
    for cut in cuts[:3]:
        world.apply(last, cut)
    world.apply(last)

    assert plan(last, world.observe(last)) == []
    wanted = wanted_config(last)
    assert all(
        count(world.config, key, queue) == count(wanted, key, queue) for key in (READ, WRITE) for queue in QUEUES
    )
    assert world.started_with.get("history.cacheTTL") == wanted.get("history.cacheTTL")
    for namespace in last.namespaces:
        rates = {queue: limits.rate_limit for queue, limits in world.namespaces[namespace.name].queues.items()}
        for name in "qr":
            assert rates.get(name) == next((each.rate_limit for each in namespace.queues if each.name == name), None)


def with_queue(version="1.32.4", config=None, **settings):
    namespaces = [{"name": "a", "queues": [{"name": "q", **settings}]}]
    return spec(cluster={"version": version}, namespaces=namespaces, dynamicConfig=config or {})


def told(planned):
    return "\n".join(line for step in planned for line in (step.reason, *step.details))


def test_tasks_that_were_stranded_by_hand_are_read_again():
    ours = with_queue()
    world = World(ours)
    world.waiting = {(("a", "q", "Activity"), 3)}
    widen, drain, narrow = plan(ours, world.observe(ours))
    assert widen.details == (f"{READ} for namespace a, taskQueueName q: unset -> 4",)
    assert drain.details == ("they hold 1 task (a/q 1), which need workers",)
    assert narrow.dynamic_config == wanted_config(ours)


def test_partitions_do_not_shrink_unseen():
    fewer = with_queue(partitions=1)
    with pytest.raises(Refused, match="need the database"):
        plan(fewer, replace(World(with_queue(partitions=4)).observe(fewer), stored=None))


@pytest.mark.parametrize(
    ("version", "config", "survives"),
    [
        ("1.29.1", {}, False),
        ("1.30.10", {}, True),
        ("1.30.10", {"matching.enableMigration": [{"value": False}]}, False),
        ("1.31.2", {}, True),
        ("1.32.4", {}, True),
        ("1.32.4", {"matching.useNewMatcher": [{"value": False}]}, False),
        ("1.33.0", {}, True),
    ],
)
def test_fairness_switches_only_where_the_backlog_survives(version, config, survives):
    off = with_queue(version, config, fairness=False)
    empty = World(with_queue(version, config, fairness=True)).observe(off)
    assert "matching.enableFairness for namespace a, taskQueueName q: true -> false" in told(plan(off, empty))
    waiting = replace(empty, stored=replace(empty.stored, unread=[holding(("a", "q", "Activity"), 0, fair=True)]))
    for observed, refusal in ((waiting, r"strand 1 task \(a/q 1\)"), (replace(empty, stored=None), "cannot be asked")):
        if survives:
            assert plan(off, observed)
        else:
            with pytest.raises(Refused, match=refusal):
                plan(off, observed)


def test_the_old_matcher_is_refused_over_prioritised_tasks():
    old_matcher = with_queue(config={"matching.useNewMatcher": [{"value": False}]})
    observed = World(with_queue()).observe(old_matcher)
    urgent = replace(observed.stored, unread=[holding(("a", "q", "Activity"), 0, priority=1)])
    with pytest.raises(Refused, match="would strand"):
        plan(old_matcher, replace(observed, stored=urgent))


BEFORE = {"namespaces": [{"name": "a", "retention": "30d", "searchAttributes": dict.fromkeys("XYZ", "Int")}]}
HOSTS = {"target": {"hosts": {"inventory": "any"}}, "backup": "none"}


@pytest.mark.parametrize(
    ("change", "refusal"),
    [
        ({"cluster": {"shards": 4}}, "fixed for life; set it back to 512"),
        ({"cluster": {"name": "other"}}, "'active' for life"),
        ({"cluster": {"version": "1.33.0"}}, "temporal-ops upgrade"),
        ({"namespaces": [{"name": "a", "retention": "30d", "searchAttributes": {"X": "Text"}}]}, "cannot become Text"),
        ({"namespaces": [{"name": "a", "retention": "30d", "searchAttributes": {"W": "Int"}}]}, "room for 3"),
        ({"namespaces": [{"name": "a"}]}, "give its retention"),
        (HOSTS, "cannot form one ring"),
    ],
)
def test_refused_changes(change, refusal):
    after = spec(**BEFORE | change)
    with pytest.raises(Refused, match=refusal):
        plan(after, World(spec(**BEFORE)).observe(after))


def test_another_database_is_refused():
    ours = spec()
    with pytest.raises(Refused, match="not the one that the running cluster uses"):
        plan(ours, replace(World(ours).observe(ours), stored=StoredCluster()))


def test_a_namespace_goes_only_when_it_is_named():
    world, without = World(spec(**BEFORE)), spec(namespaces=[])
    assert plan(without, world.observe(without)) == []
    assert "namespace a is not in the spec and is kept" in next(notes(without, world.observe(without)))
    assert [type(step) for step in plan(without, world.observe(without), ["a"])] == [steps.DeleteNamespace]
    with pytest.raises(Refused, match="is in the spec"):
        plan(spec(**BEFORE), world.observe(spec(**BEFORE)), ["a"])
    with pytest.raises(Refused, match="not yours"):
        plan(without, world.observe(without), ["temporal-system"])


def test_an_archive_is_neither_moved_nor_dropped_by_accident():
    world = World(spec(namespaces=[{"name": "a"}]))
    world.namespaces["a"] = NamespaceState(timedelta(days=7), archive=Archive(True, "s3://old/history"))
    for parts, refusal in [
        ({"namespaces": [{"name": "a"}]}, "deleted unarchived"),
        ({"namespaces": []}, "deleted unarchived"),
        (
            {"namespaces": [{"name": "a", "archive": True}], "cluster": {"archival": {"destination": "s3://ol"}}},
            "never",
        ),
    ]:
        with pytest.raises(Refused, match=refusal):
            plan(spec(**parts), world.observe(spec(**parts)))


def test_a_much_shorter_retention_names_what_the_scanner_will_delete():
    shorter = spec(namespaces=[{"name": "a", "retention": "3d"}])
    world = World(spec(namespaces=[{"name": "a", "retention": "365d"}]))
    assert "deletes any that closed over 93d ago" in told(plan(shorter, world.observe(shorter)))


def test_effective_values_name_their_source():
    only_activities = {"namespace": "a", "taskQueueName": "q", "taskType": "Activity"}
    config = {READ: [{"value": 8, "constraints": only_activities}]}
    found = effective_values(with_queue(config=config, partitions=2), wanted_config(with_queue()), "a", "q")
    assert [(each.key, each.task_types[0], each.deployed, each.wanted, each.source) for each in found] == [
        (READ, "Workflow", 1, 2, "the queue's own settings"),
        (READ, "Activity", 1, 8, "dynamicConfig, for namespace a, taskQueueName q, taskType Activity"),
        (WRITE, "Workflow", 1, 2, "the queue's own settings"),
        ("matching.enableFairness", "Workflow", False, False, "Temporal 1.32.4's default"),
        ("matching.useNewMatcher", "Workflow", True, True, "the toolkit's default"),
    ]
