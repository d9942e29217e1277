"""The release data, held to each release's own validator."""

import re

import pytest

from temporal_ops.adapters import command, server
from temporal_ops.adapters.files import to_yaml
from temporal_ops.core import releases
from temporal_ops.core.config_constraints import constraint_faults
from temporal_ops.core.config_values import value_faults
from temporal_ops.generate.release_data import source
from temporal_ops.spec.cluster import DEFAULT_VERSION, SUPPORTED_MINORS

TESTED = [
    pytest.param(minor.tested, marks=() if minor.tested == DEFAULT_VERSION else pytest.mark.slow)
    for minor in releases.MINORS.values()
    if minor.tested
]
PROBES = [True, "true", "yes", 3, 3.0, 2.5, "3", "90s", "1d2h", "-1.5h", "1w", "text", ["a"], [1], {}, {"New": True}]
CONSTRAINTS = {
    "namespace": "a",
    "namespaceID": "a",
    "shardID": 1,
    "taskQueueName": "a",
    "destination": "a",
    "historyTaskType": "TransferActivityTask",
}


@pytest.fixture(params=TESTED)
def version(request):
    return request.param


@pytest.fixture
def complaints(version, tmp_path):
    """The validator's lines about a config. It exits 0 whatever it finds."""

    def run(config):
        (tmp_path / "dynamic.yaml").write_text(to_yaml(config))
        program = server.server_folder(version) / server.SERVER
        name, *lines = command.run([program, "validate-dynamic-config", "dynamic.yaml"], cwd=tmp_path).splitlines()
        assert name == "dynamic.yaml"
        return "\n".join(lines)

    return run


def keys_in(complaints, pattern):
    return {key.lower() for key in re.findall(pattern, complaints)}


def test_the_release_knows_exactly_our_keys(version, complaints):
    of_any_release = {name for known in releases.known_versions() for name in releases.release(known).settings}
    unregistered = keys_in(complaints({key: [] for key in of_any_release}), r'unregistered key "(\S+)"')
    assert of_any_release - unregistered == releases.release(version).settings.keys()
    assert unregistered


def test_the_release_refuses_the_values_that_we_do(version, complaints):
    settings = releases.release(version).settings
    plain = {name for name, setting in settings.items() if isinstance(setting.shape, str)}
    for probe in PROBES:
        theirs = keys_in(complaints({name: [{"value": probe}] for name in settings}), r'failed: key "(\S+)"')
        ours = {name for name, setting in settings.items() if list(value_faults(probe, setting.shape, ()))}
        assert ours & plain == theirs & plain, probe
        # Inside structures we also refuse what it takes and then ignores.
        assert theirs <= ours, probe


def test_the_release_takes_the_constraints_that_we_do(version, complaints):
    settings = releases.release(version).settings
    for name, value in CONSTRAINTS.items():
        config = {key: [{"value": 1, "constraints": {name: value}}] for key in settings}
        theirs = keys_in(complaints(config), r'isn\'t valid for dynamic config key "(\S+)"')
        assert theirs == {
            key for key, setting in settings.items() if list(constraint_faults({name: value}, setting, ()))
        }


def test_every_default_is_a_value_that_both_take(version, complaints):
    known = {key: each for key, each in releases.release(version).settings.items() if each.default not in (None, {})}
    simple = {key: each for key, each in known.items() if not isinstance(each.default, dict)}
    assert len(simple) > 450
    assert complaints({key: [{"value": each.default}] for key, each in simple.items()}) == ""
    assert [fault for each in simple.values() for fault in value_faults(each.default, each.shape, (each.key,))] == []


def test_the_data_is_what_the_task_reads_today(version):
    folder, module_hash = source.download(source.SERVER, f"v{version}")
    assert module_hash == releases.module_hash(version)
    assert source.read_settings(folder, (source.SDK, source.WORKER_CONTROLLER)) == releases.stored_settings(version)
    schemas = {store: facts["version"] for store, facts in source.read_schemas(folder).items()}
    assert schemas == releases.release(version).schemas


def test_every_supported_minor_has_data():
    assert list(releases.MINORS) == list(SUPPORTED_MINORS)
    for number, minor in releases.MINORS.items():
        assert releases.release(minor.newest).version.startswith(f"1.{number}.")
        assert releases.numbers_of(minor.newest) >= releases.numbers_of(releases.release(f"1.{number}.999").version)


@pytest.mark.parametrize(("version", "rewrites"), [("1.30.4", 4), ("1.30.10", 1), ("1.31.2", 3), ("1.33.0", 3)])
def test_rewrites_are_those_of_the_patch(version, rewrites):
    steps = releases.release(version).migrations_after(releases.release("1.29.1").schemas)
    assert sum(step.rewrites.get("executions_visibility", 0) for step in steps) == rewrites
