import pytest
from hypothesis import given
from hypothesis import strategies as st

from temporal_ops.core.dynamic_config import wanted_config
from temporal_ops.core.releases import known_versions, numbers_of, release
from temporal_ops.core.upgrade_config import rolling_config, spec_at
from temporal_ops.core.upgrade_effects import Effects, TableSize
from temporal_ops.core.upgrade_path import Hop, hops, refuse_unsafe_hop
from temporal_ops.errors import Refused
from temporal_ops.spec.cluster import minor_of
from temporal_ops.spec.model import Spec

VERSIONS = st.sampled_from(known_versions())
ARCHIVES = {"local": {"server": {"source": "release"}}}


def spec_for(version, **more):
    return Spec.model_validate({"name": "shop", "cluster": {"version": version}, **more})


def stops(running, spec):
    return [hop.new for hop in hops(running, spec)]


def schemas(version):
    return release(version).schemas


def test_a_local_build_stops_at_the_tested_patches():
    assert stops("1.29.1", spec_for("1.32.4")) == ["1.30.10", "1.31.2", "1.32.4"]


@pytest.mark.parametrize("target", [ARCHIVES, {"kubernetes": {"context": "prod", "images": {"toolkit": "ops:1"}}}])
def test_archives_and_images_stop_at_the_newest_patches_beginning_with_the_running_minor(target):
    spec = spec_for("1.32.4", target=target, backup="none")
    assert stops("1.29.1", spec) == ["1.29.7", "1.30.10", "1.31.7", "1.32.4"]


def test_the_spec_may_name_other_patches():
    spec = spec_for("1.32.4", target=ARCHIVES, upgrade={"via": ["1.29.1", "1.31.5"]})
    assert stops("1.29.1", spec) == ["1.30.10", "1.31.5", "1.32.4"]


def test_two_patches_of_one_minor_are_refused():
    with pytest.raises(ValueError, match=r"1\.31.* is listed twice"):
        spec_for("1.32.4", upgrade={"via": ["1.31.2", "1.31.5"]})


@given(VERSIONS, VERSIONS, st.sampled_from([ARCHIVES, {}]))
def test_every_path_is_unbroken_passes_the_guard_and_resumes_with_its_own_rest(running, wanted, target):
    spec = spec_for(wanted, target=target)
    if minor_of(wanted) < minor_of(running) - 1:
        with pytest.raises(Refused, match="downgrade past one minor"):
            hops(running, spec)
        return
    path = hops(running, spec)
    assert [running, *(hop.new for hop in path)] == [*(hop.old for hop in path), wanted]
    for index, hop in enumerate(path):
        assert abs(minor_of(hop.new) - minor_of(hop.old)) <= 1
        assert hops(hop.old, spec) == path[index:]
        refuse_unsafe_hop(hop.old, schemas(hop.old), hop.new, hop.old)
        newer = max(hop.old, hop.new, key=numbers_of)
        refuse_unsafe_hop(hop.new, schemas(newer), hop.old, newer)


@given(VERSIONS, VERSIONS, st.booleans())
def test_nothing_further_than_one_minor_passes_the_guard_with_or_without_a_record(ran, wanted, recorded):
    record = ran if recorded else None
    if abs(minor_of(wanted) - minor_of(ran)) > 1:
        with pytest.raises(Refused):
            refuse_unsafe_hop(record, schemas(ran), wanted, record)
    elif recorded or wanted == ran:
        refuse_unsafe_hop(record, schemas(ran), wanted, record)


@pytest.mark.parametrize(
    ("last", "newest", "stored", "wanted", "refusal"),
    [
        ("1.29.1", "1.29.1", schemas("1.29.1"), "1.31.2", r"would skip a minor.*1\.30 release first"),
        # The schema of a failed hop does not make it a hop that was taken.
        ("1.30.10", "1.30.10", schemas("1.31.2"), "1.32.4", "would skip a minor"),
        ("1.31.2", "1.31.2", schemas("1.31.2"), "1.33.0", "would skip a minor"),
        ("1.32.4", "1.32.4", schemas("1.32.4"), "1.30.10", "downgrade past one minor"),
        ("1.31.2", "1.32.4", schemas("1.32.4"), "1.30.10", r"1\.32 has written"),
        (None, None, schemas("1.31.2"), "1.33.0", r"fit 1\.31 and 1\.32 alike"),
        (None, None, schemas("1.31.2"), "1.30.10", r"fit 1\.31 and 1\.32 alike"),
        (None, None, {"main": "1.19", "visibility": "1.13"}, "1.32.4", "would skip a minor"),
        (None, None, {"main": "1.17", "visibility": "1.9"}, "1.30.10", "would skip a minor"),
        (None, None, {"main": "1.16", "visibility": "1.9"}, "1.29.1", r"older than 1\.28"),
        (None, None, {"main": "1.17", "visibility": "1.9"}, "1.29.1", None),
        ("1.29.1", "1.29.1", {"main": "1.18", "visibility": "1.11"}, "1.30.10", None),
        # Other tools have upgraded it since the record was made.
        ("1.29.1", "1.29.1", schemas("1.32.4"), "1.32.4", None),
        ("1.29.1", "1.29.1", schemas("1.32.4"), "1.29.1", "downgrade past one minor"),
    ],
)
def test_the_guard(last, newest, stored, wanted, refusal):
    if refusal is None:
        refuse_unsafe_hop(last, stored, wanted, newest)
    else:
        with pytest.raises(Refused, match=refusal):
            refuse_unsafe_hop(last, stored, wanted, newest)


def test_a_key_is_in_force_on_exactly_the_versions_that_read_it():
    going, coming = "component.callbacks.allowedAddresses", "history.enableCHASMSchedulerSentinels"
    deployed = {going: [{"value": [{"Pattern": "*"}], "constraints": {}}], "frontend.rps": [{"value": 1}]}
    spec = spec_for("1.32.4", dynamicConfig={coming: [{"value": False}]})
    first, before_last, last = (spec_at(spec, version, deployed) for version in ("1.29.1", "1.31.2", "1.32.4"))
    assert set(first.dynamic_config) == {going}
    assert set(before_last.dynamic_config) == {going, coming}
    assert rolling_config(before_last, last)[going] == deployed[going]
    assert going not in wanted_config(last)


def test_a_hop_names_its_rewrites_defaults_and_lost_keys():
    sizes = {"executions_visibility": TableSize(35_000_000, 90_000_000_000)}
    effects = Effects(Hop("1.30.10", "1.31.2"), schemas("1.30.10"), sizes, wanted_config(spec_for("1.31.2")))
    lines = [line.strip() for line in effects.lines()]
    assert lines[:3] == [
        "schema: main 1.18 -> 1.19, which rewrites no table",
        "schema: visibility 1.13 -> 1.14",
        "1.14 rewrites executions_visibility twice, blocking its reads and writes: "
        "about 35,000,000 rows, 90.0 GB; needs 180.0 GB of free disk",
    ]
    assert "history.enableChasm: false -> true" in lines
    assert "matching.useNewMatcher: false -> true (set here, so no effect)" in lines
    assert "system.enableNexus" in lines[lines.index("dynamic-config keys that go away:") :]


def test_a_schema_that_is_there_already_costs_nothing():
    effects = Effects(Hop("1.30.10", "1.31.2"), schemas("1.31.2"), {"executions_visibility": TableSize(1, 1)}, {})
    assert (next(effects.lines()), effects.disk_needed) == ("schema: no change", 0)
