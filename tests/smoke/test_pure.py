"""The logic that needs no server."""

import json
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st
from prometheus_client import CollectorRegistry

from temporal_ops.core import smoke_twins
from temporal_ops.core.dynamic_config import FAIRNESS, READ_PARTITIONS, QueueSetting, wanted_config
from temporal_ops.core.report import Report, junit
from temporal_ops.core.smoke_expectations import expectations
from temporal_ops.spec.model import Spec
from temporal_smoke import canary
from temporal_smoke.checks.order import overtaking
from temporal_smoke.expectations import Feature
from temporal_smoke.replay.histories import spread
from temporal_smoke.results import Result, Status


@pytest.mark.parametrize(("order", "share"), [("aaaBB", 0), ("BBaaa", 1), ("aBBa", 0.5), ("aBaBaa", 5 / 8)])
def test_overtaking(order, share):
    assert overtaking(order, "B") == share


@given(st.text("aB", max_size=30))
def test_reversing_an_order_complements_its_overtaking(rest):
    order = f"aB{rest}"
    assert overtaking(order, "B") + overtaking(order[::-1], "B") == pytest.approx(1)


@given(st.integers(0, 300), st.integers(1, 50))
def test_a_sample_is_distinct_and_has_both_ends(size, count):
    sample = spread(range(size), count)
    assert len(set(sample)) == len(sample) == min(size, count)
    assert not size or size - 1 in sample
    assert len(sample) < 2 or 0 in sample


SCOPES = [
    {},
    {"namespace": "orders"},
    {"namespace": "other"},
    {"taskQueueName": "bake"},
    {"namespace": "orders", "taskQueueName": "bake"},
    {"namespace": "orders", "taskQueueName": "bake", "taskType": "Activity"},
    {"namespace": "orders", "taskQueueName": "bake", "taskType": "Workflow"},
]


def entries(values):
    entry = st.fixed_dictionaries({"value": values, "constraints": st.sampled_from(SCOPES)})
    return st.lists(entry, max_size=4, unique_by=lambda entry: str(entry["constraints"]))


@given(st.none() | st.integers(1, 8), st.none() | st.booleans(), entries(st.integers(1, 8)), entries(st.booleans()))
def test_some_reserved_namespace_dispatches_as_the_users_queue_does(partitions, fairness, counts, switches):
    queue = {"name": "bake", "partitions": partitions, "fairness": fairness}
    dynamic = {READ_PARTITIONS: counts, FAIRNESS: switches}
    spec = Spec.model_validate(
        {"name": "shop", "namespaces": [{"name": "orders", "queues": [queue]}], "dynamicConfig": dynamic}
    )
    twin = next((twin.namespace for twin in smoke_twins.twins(spec) if "orders/bake" in twin.queues), None)
    for key, default in ((READ_PARTITIONS, 4), (FAIRNESS, False)):
        setting = QueueSetting(wanted_config(spec), key, default)
        assert setting.value(twin, "any", "Activity") == setting.value("orders", "bake", "Activity")


def test_queues_with_the_same_settings_share_a_twin_and_default_ones_need_none():
    queues = [*({"name": name, "fairness": True} for name in "abc"), {"name": "d", "partitions": 1}, {"name": "e"}]
    expected = expectations(Spec.model_validate({"name": "shop", "namespaces": [{"name": "n", "queues": queues}]}))
    [twin] = expected.twins
    assert twin.stands_for == "n/a, n/b and 1 more"
    assert (twin.features[Feature.FAIRNESS], expected.home.features[Feature.FAIRNESS]) == (True, False)


def test_a_specs_dynamic_config_decides_what_must_work():
    dynamic = {"frontend.enableSchedules": [{"value": False}], "limit.blobSize.error": [{"value": 1_000_000}]}
    expected = expectations(Spec.model_validate({"name": "shop", "dynamicConfig": dynamic}))
    assert {feature for feature, on in expected.home.features.items() if not on} == {
        Feature.SCHEDULES,
        Feature.FAIRNESS,
    }
    assert expected.limits.payload_bytes == expected.limits.payload_bytes_elsewhere["default"] == 1_000_000


@given(st.lists(st.builds(Result, st.text(), st.text(), st.sampled_from(Status), st.text(), st.just(1.0), st.text())))
def test_any_text_stays_text_in_every_format(results):
    report = Report("smoke", results)
    failed = sum(result.status is Status.FAILED for result in results)
    suite = ElementTree.fromstring(junit(report).encode()).find("testsuite")
    assert (len(suite), len(suite.findall("*/failure")), suite.get("failures")) == (len(results), failed, str(failed))
    assert json.loads(json.dumps(report.as_json()))["ok"] == (failed == 0)
    assert report.table().replace("\n", "").isprintable()


def test_the_canary_leaves_out_what_it_does_not_know():
    metrics, registry = canary.Canary(), CollectorRegistry()
    registry.register(metrics)

    def success_of(check):
        return registry.get_sample_value(canary.CHECK_SUCCESS, {"check": check, "subject": ""})

    assert registry.get_sample_value(canary.SUCCESS) is None
    metrics.record([Result("group", status, status, "") for status in Status])
    assert [success_of(status) for status in Status] == [1, 0, None, None]
    metrics.record([])
    assert (success_of("passed"), registry.get_sample_value(canary.SUCCESS)) == (None, 0)
    assert registry.get_sample_value(canary.RUNS, {"outcome": "failed"}) == 2
