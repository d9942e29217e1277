"""`check`: nothing that the server would ignore gets through, and nothing that it reads is refused."""

import pytest
import yaml

from temporal_ops.core import releases
from temporal_ops.core.config_check import config_faults
from temporal_ops.core.dynamic_config import READ_PARTITIONS as READ
from temporal_ops.core.dynamic_config import WRITE_PARTITIONS as WRITE
from temporal_ops.core.dynamic_config import wanted_config
from temporal_ops.core.spec_check import spec_faults, spec_warnings
from temporal_ops.spec.model import Spec
from tests.support.cluster import cli

KUBERNETES = {"target": {"kubernetes": {"context": "any"}}, "backup": "none"}


def one(value, **constraints):
    return [{"value": value, "constraints": constraints}]


def messages(config, version="1.32.4"):
    return [fault.message for fault in config_faults(config, version)]


def spec(**parts):
    return Spec.model_validate({"name": "test", **parts})


@pytest.mark.parametrize(
    ("config", "version", "told"),
    [
        ({"frontend.rsp": one(1)}, "1.32.4", "did you mean frontend.rps?"),
        ({"matching.enableMigration": one(True)}, "1.29.1", "came with 1.30"),
        ({"matching.enableMigration": one(True)}, "1.32.4", "removed in 1.32"),
        ({"matching.useNewMatcher": one(True)}, "1.33.0", "removed in 1.33"),
        ({"component.callbacks.allowedAddresses": one([])}, "1.32.4", "may be callback.allowedAddresses"),
        ({"frontend.rps": one(1), "FRONTEND.RPS": one(2)}, "1.32.4", "repeats frontend.rps"),
        ({"frontend.rps": 4800}, "1.32.4", "expected a list of entries"),
        ({"frontend.rps": {"value": 4800}}, "1.32.4", "expected a list of entries"),
        ({"frontend.rps": [4800]}, "1.32.4", "expected {value: ...}"),
        ({"frontend.rps": [{}]}, "1.32.4", "expected a whole number, not null"),
        ({"frontend.rps": one(10.0)}, "1.32.4", "write 10"),
        ({"frontend.rps": one("10")}, "1.32.4", "without quotes"),
        ({"frontend.rps": one(True)}, "1.32.4", "expected a whole number"),
        ({READ: one("four")}, "1.32.4", "expected a whole number"),
        ({"history.cacheTTL": one("1 hour")}, "1.32.4", "expected a duration"),
        ({"matching.enableFairness": one("yes")}, "1.32.4", "expected true or false"),
        ({"matching.enableFairness": one({"New": True})}, "1.29.1", "expected true or false"),
        ({"history.defaultActivityRetryPolicy": one({"MaxAttempts": 3})}, "1.32.4", "did you mean MaximumAttempts?"),
        ({"history.defaultActivityRetryPolicy": one({"MaximumAttempts": 2.5})}, "1.32.4", "expected a whole number"),
        ({READ: [{"value": 8, "constraint": {"namespace": "a"}}]}, "1.32.4", "did you mean constraints?"),
        ({READ: [{"value": 8, "namespace": "a"}]}, "1.32.4", "put it under constraints"),
        ({READ: one(8, taskQueue="mail")}, "1.32.4", "did you mean taskQueueName?"),
        ({READ: one(8, taskQueueName=["a", "b"])}, "1.32.4", "one entry for each value"),
        ({READ: one(8, taskType="Activity")}, "1.32.4", "can never match"),
        ({READ: one(8, taskQueueName="mail", taskType="Activity")}, "1.32.4", "can never match"),
        ({READ: one(8, namespace="a", taskQueueName="b", taskType="activity")}, "1.32.4", "expected one of Workflow"),
        ({READ: one(8, namespace="")}, "1.32.4", "would apply everywhere"),
        ({READ: one(8, namespace=2024)}, "1.32.4", "put it in quotes"),
        ({READ: one(8, namespace="a") + one(9, NameSpace="a")}, "1.32.4", "always wins"),
        ({"frontend.rps": one(1, namespace="a")}, "1.32.4", "one value for the whole cluster"),
        ({"history.standbyTaskMissingEventsDiscardDelay": one("1m", historyTaskType="TransferActivtyTask")},
         "1.32.4", "did you mean TransferActivityTask?"),
        ({WRITE: one(8)}, "1.32.4", "8 write partitions but 4 read"),
        ({READ: one(2, namespace="a")}, "1.32.4", "4 write partitions but 2 read for namespace a"),
        # Neither entry is wrong by itself: they meet in one queue.
        ({READ: one(2, namespace="a") + one(8), WRITE: one(8, taskQueueName="q") + one(1)},
         "1.32.4", "8 write partitions but 2 read for namespace a, taskQueueName q"),
        ({WRITE: one(0)}, "1.32.4", "at least 1 partition"),
        ({"limit.blobSize.warn": one(3 << 20)}, "1.32.4", "already fail at 2097152"),
        ({"history.hostLevelCacheMaxSizeBytes": one(1 << 30)}, "1.32.4", "while history.cacheSizeBasedLimit is off"),
        ({"matching.partitionScaler": one({"Enabled": True, "Max": 8})}, "1.32.4", "keep Max within"),
        ({"matching.partitionScaler": one({"Enabled": True, "Max": 4})}, "1.33.0", "only logs"),
    ],
)  # fmt: skip
def test_each_fault_is_told_once_with_its_cure(config, version, told):
    [message] = messages(config, version)
    assert told in message


@pytest.mark.parametrize(
    "config",
    [
        {"FRONTEND.RPS": one(4800)},
        {"limit.blobSize.error": one(2097152, namespace="a")},
        {"history.defaultActivityRetryPolicy": one({"backoffCoefficient": 2.0, "MaximumAttempts": 3.0})},
        {"history.cacheTTL": one("1d12h")},
        {"history.cacheTTL": one(90)},
        {"matching.enableFairness": one({"Old": False, "New": True, "Start": "2027-01-01T00:00:00Z"})},
        {READ: one(8, namespace="a", taskQueueName="q", taskType=2), WRITE: one(2, taskQueueName="q")},
        {"history.cacheSizeBasedLimit": one("true"), "history.hostLevelCacheMaxSizeBytes": one(1 << 30)},
    ],
)
def test_what_the_server_reads_passes(config):
    assert messages(config) == []


@pytest.mark.parametrize("version", releases.known_versions())
def test_our_own_defaults_pass_on_every_release(version):
    queues = [{"name": "q", "partitions": 4, "fairness": True}]
    ours = spec(cluster={"version": version}, namespaces=[{"name": "a", "queues": queues}], **KUBERNETES)
    assert messages(wanted_config(ours), version) == []


def test_keys_are_those_of_the_exact_patch():
    [key, *_] = releases.removed_keys("1.30.10", "1.30.4")
    config = {key: []}
    assert messages(config, "1.30.10") == []
    assert "came with 1.30." in messages(config, "1.30.4")[0]


def test_a_patch_without_data_warns_instead_of_guessing():
    [key, *_] = releases.removed_keys("1.30.7", "1.30.4")
    unknown = spec(cluster={"version": "1.30.6"}, dynamicConfig={key: []})
    assert spec_faults(unknown) == []
    assert list(spec_warnings(unknown)) == [
        "there is no data for Temporal 1.30.6 itself, so keys were checked against 1.30.4",
        f"{key} is not in Temporal 1.30.4; make sure that 1.30.6 has it",
    ]
    assert messages({"frontend.rsp": []}, "1.30.6")


def in_queue(**settings):
    return {"namespaces": [{"name": "a", "queues": [{"name": "q", **settings}]}]}


@pytest.mark.parametrize(
    ("parts", "told"),
    [
        ({"dynamicConfig": {WRITE: one(4)}}, "4 write partitions but 1 read"),
        (in_queue(partitions=2) | {"dynamicConfig": {READ: one(8, namespace="a", taskQueueName="q")}}, "sets 2"),
        (in_queue(weights={"vip": 2}), "weights do nothing"),
        (in_queue(weights={"vip": 2}, fairness=True) | {"cluster": {"version": "1.29.1"}}, "came with 1.30"),
        ({"dynamicConfig": {"limit.maxIDLength": one(1000)}}, "up to 255 characters"),
        ({"namespaces": [{"name": "a", "archive": True}]}, "add cluster.archival"),
        ({"cluster": {"archival": {"destination": "/archive"}}, **KUBERNETES}, "vanish with its pod"),
    ],
)
def test_a_spec_holds_no_silent_no_op(parts, told):
    [fault] = spec_faults(spec(**parts))
    assert told in fault.message


def test_one_shard_is_fine_on_a_laptop_but_not_for_production():
    assert list(spec_warnings(spec(cluster={"shards": 1}))) == []
    [warning] = spec_warnings(spec(cluster={"shards": 1}, **KUBERNETES))
    assert "can never be raised" in warning


def test_a_constraint_on_an_unlisted_namespace_warns():
    config = {"frontend.namespaceRPS": one(5, namespace="ordres")}
    [warning] = spec_warnings(spec(namespaces=[{"name": "orders"}], dynamicConfig=config))
    assert "did you mean orders?" in warning


def test_all_faults_of_a_spec_come_at_once_with_their_lines(tmp_path):
    (tmp_path / "cluster.yaml").write_text("""\
name: shop
shards: 8
namespaces:
  - name: orders
    retention: banana
    searchAttributes: {WorkflowId: Keyword}
    queues: [{name: mail, partitions: four}]
dynamicConfig:
  frontend.rsp: [{value: 1}]
  frontend.rps: 4800
  matching.numTaskqueueWritePartitions:
    - value: 1
      constraints: {taskQueue: mail}
""")
    lines = cli("check", cwd=tmp_path, expect=2).stderr.removeprefix("error: ").splitlines()
    assert [int(line.split(":")[1]) for line in lines] == [2, 5, 6, 7, 9, 10, 13]


def test_a_bare_file_needs_nothing_else(tmp_path):
    file = tmp_path / "dynamic.yaml"
    file.write_text("system.enableNexus:\n  - value: true\n")
    assert "is valid" in cli("check", "--dynamic-config", file, "--server-version", "1.30.10").stdout
    refused = cli("check", "--dynamic-config", file, "--server-version", "v1.31.2", expect=2)
    assert f"{file}:1: system.enableNexus: Temporal 1.31.2 would ignore this key" in refused.stderr
    assert "go together" in cli("check", "--dynamic-config", file, expect=2).stderr
    assert "three parts" in cli("check", "--dynamic-config", file, "--server-version", "1.30", expect=2).stderr
    file.write_text(yaml.safe_dump(["frontend.rps"]))
    assert "pairs" in cli("check", "--dynamic-config", file, "--server-version", "1.32.4", expect=2).stderr
