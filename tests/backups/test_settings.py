import json

import pytest
import yaml

from temporal_ops.core.backup.config import AgentConfig, agent_config
from temporal_ops.errors import Refused
from temporal_ops.flows.check import load_spec
from tests.support.cluster import cli

HOSTS = {"hosts": {"inventory": "inventory.yaml"}}


def spec_file(folder, **keys):
    (folder / "cluster.yaml").write_text(yaml.safe_dump({"name": "shop", **keys}))
    return folder / "cluster.yaml"


@pytest.mark.parametrize(
    ("backup", "says"),
    [
        ({"destination": "gs://bucket"}, "s3://BUCKET/PREFIX"),
        ({"destination": "s3://Bucket"}, "lower case"),
        ({"destination": "s3:/bucket"}, "s3://BUCKET/PREFIX"),
        ({"destination": "b", "schedule": "0 0 2 * * *"}, "five fields"),
        ({"destination": "b", "schedule": "0 2 31 2 *"}, "names no time"),
        ({"destination": "b", "keep": 30}, "has no unit"),
        ({"destination": "b", "keep": "0d"}, "greater than"),
        ({"destination": "b", "encryption": "AES256"}, "only with an s3://"),
        ({"destination": "s3://bucket", "accessKey": {"env": "A"}}, "go together"),
        ({"destination": "s3://bucket", "kmsKey": "k"}, "aws:kms"),
        ({"destination": "s3://bucket", "shedule": "0 2 * * *"}, "did you mean schedule"),
        (False, "backup: none"),
        ("s3://bucket", "destination"),
    ],
)
def test_bad_settings_are_refused_with_the_cure(tmp_path, backup, says):
    with pytest.raises(Refused, match=says):
        load_spec(spec_file(tmp_path, backup=backup))


def test_a_production_spec_must_say_that_it_has_no_backups(tmp_path):
    for silent in ({}, {"backup": None}):
        with pytest.raises(Refused, match="backup: none"):
            load_spec(spec_file(tmp_path, target=HOSTS, **silent))
    assert load_spec(spec_file(tmp_path, target=HOSTS, backup="none")).backup is None
    assert load_spec(spec_file(tmp_path)).backup is None


def test_only_a_local_cluster_backs_up_to_a_folder(tmp_path):
    assert load_spec(spec_file(tmp_path, backup={"destination": "b"})).backup.folder == tmp_path / "b"
    with pytest.raises(Refused, match="only a local cluster"):
        load_spec(spec_file(tmp_path, target=HOSTS, backup={"destination": "b"}))


def test_the_agents_config_reads_back_without_the_keys(tmp_path, s3):
    spec = load_spec(spec_file(tmp_path, backup=s3.settings))
    config = AgentConfig.model_validate(json.loads(agent_config(spec, {"a.b": [{"value": 1}]})))
    assert config.backup == spec.backup.model_copy(update={"access_key": None, "secret_key": None})
    assert (config.version, config.dynamic_config) == (spec.cluster.version, {"a.b": [{"value": 1}]})


def test_a_spec_without_backups_is_told_how_to_get_them(tmp_path):
    assert "add `backup:" in cli("backup", "create", "-f", spec_file(tmp_path), expect=2).stderr
