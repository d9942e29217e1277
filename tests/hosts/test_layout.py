"""What the controller decides, from descriptions of hosts."""

import itertools
import re
import shutil

import pytest
from ansible.parsing.dataloader import DataLoader
from ansible.template import Templar
from hypothesis import given
from hypothesis import strategies as st

from temporal_ops.adapters import pki
from temporal_ops.errors import Refused
from temporal_ops.flows import roles
from temporal_ops.spec.model import Spec
from temporal_ops.targets.hosts import rotation
from temporal_ops.targets.hosts.secrets import ClusterSecrets
from temporal_ops.targets.hosts.variables import to_ansible_yaml
from tests.support.cluster import merged

SERVERS, DATABASE = "temporal_servers", "temporal_database"
RUNNING = {"temporal-server": {"state": "running", "pid": 7, "enabled": True, "current": True}}
DEPLOYED = {
    "cluster": {"version": "1.32.4", "transport": "mtls"},
    "wiring": {"database": {"host": "10.0.0.1", "databases": {"main": "temporal"}}},
}
EXTERNAL = {"external": {"host": "db.example.com", "password": {"env": "HOME"}}}
VERIFIED = {"destination": "s3://backups/shop", "verifySchedule": "10-50/20 4 * * SUN"}
PATRONI = {"postgres": {"failover": "patroni"}}


def machine(number, *groups, **changes):
    address = f"10.0.0.{number}"
    state = {
        **{"system": "debian", "codename": "bookworm", "python": "3.11.2", "architecture": "x86_64"},
        **{"memoryMb": 4000, "addresses": ["127.0.0.1", address]},
    }
    return merged({"name": f"h{number}", "groups": list(groups), "connectsTo": address, "state": state}, changes)


def prepare(folder, *machines, check_mode=True, **variables):
    usual = {"name": "shop", "backup": "none", "namespaces": []}
    usual |= {name: {} for name in ("cluster", "hosts", "database", "dynamic_config")}
    request = {
        "folder": str(folder),
        "checkMode": check_mode,
        "members": [each["name"] for each in machines],
        "machines": list(machines),
        "monitors": [],
        "fromCommand": False,
        "restoring": False,
        "variables": {f"temporal_{name}": value for name, value in (usual | variables).items()},
    }
    return roles.prepare(request)


def alone(**changes):
    return machine(1, SERVERS, DATABASE, **changes)


NEWCOMERS = [machine(2, DATABASE), machine(3, DATABASE)]
THREE = {f"h{number}": {"address": f"10.0.0.{number}", "units": ["temporal-etcd"]} for number in (1, 2, 3)}
MEMBER = {"hasDatabase": True, "hasEtcdData": True, "converged": {**PATRONI, "inventory": THREE}}


@pytest.mark.parametrize(
    ("machines", "variables", "said"),
    [
        ([alone(chosenServices=["frontend", "history", "worker"])], {}, "no host runs the matching service"),
        ([alone(chosenServices=["fronted"])], {}, "h1: temporal_services must list"),
        ([alone(chosenAddress="h1.example.com")], {}, "h1: temporal_address must be an IP address"),
        ([alone(chosenAddress="10.9.9.9")], {}, "h1 has no address 10.9.9.9"),
        ([alone(connectsTo="h1.example.com")], {}, "h1 has no default route"),
        ([alone(chosenAddress="127.0.0.1"), machine(2, SERVERS)], {}, "no peer can reach h1"),
        ([alone(), machine(1, SERVERS, name="twin")], {}, "2 hosts of the inventory have the address"),
        ([alone(state={"python": "3.10.12"})], {}, "use Debian 12"),
        ([alone(state={"architecture": "s390x"})], {"hosts": {"server": {"source": "build"}}}, "cannot run the server"),
        ([machine(1, SERVERS)], {}, "temporal_database has 0 hosts"),
        ([alone(), machine(2, DATABASE)], {}, "temporal_database has 2 hosts"),
        ([alone(), machine(2, DATABASE)], {"hosts": PATRONI}, "Patroni needs 3 hosts"),
        ([alone()], {"database": EXTERNAL}, "must be empty"),
        ([machine(1, SERVERS)], {"database": EXTERNAL, "hosts": PATRONI}, "would do nothing"),
        (
            [alone()],
            {"hosts": {"postgres": {"settings": {"fsync": False}}}},
            "temporal_hosts.postgres.settings: .*fsync",
        ),
        ([alone()], {"cluster": {"version": 1.3}}, "temporal_cluster.version: .*in quotes"),
        ([alone()], {"cluster": {"jwt": {"keySourceUris": ["https://example.com"]}}}, "set cluster.ui to false"),
        ([alone(), machine(2, SERVERS)], {"cluster": {"archival": {"destination": "/srv"}}}, "s3://"),
        ([alone()], {"dynamic_config": {"frontend.rpss": [{"value": 1}]}}, "temporal_dynamic_config.frontend.rpss"),
        ([alone()], {"namespaces": [{"name": "a", "queues": [{"name": "q", "partitions": 2}]}]}, "temporal-ops render"),
        ([alone(chosenVerifier="maybe")], {}, "h1: temporal_verifier must be true or false"),
        ([alone(chosenVerifier=True)], {}, "does nothing without backup.verifySchedule"),
        ([alone(chosenVerifier=True), machine(2, SERVERS, chosenVerifier=True)], {"backup": VERIFIED}, "on one host"),
        ([alone(state={"identity": {"name": "other"}})], {}, "belongs to the cluster other"),
        ([alone(state={"server": DEPLOYED})], {}, "no host in temporal_database has its data"),
        (
            [alone(state={"hasDatabase": True, "converged": {"postgres": {"failover": "none"}}}), *NEWCOMERS],
            {"hosts": PATRONI},
            "cannot change in place",
        ),
        ([alone(state=MEMBER), *NEWCOMERS], {"hosts": PATRONI}, "add one at a time"),
        ([alone(state=MEMBER), *(machine(n, DATABASE, state=MEMBER) for n in (2, 4))], {"hosts": PATRONI}, "can leave"),
        (
            [alone(state={"hasDatabase": True, "server": DEPLOYED, "units": RUNNING})],
            {"cluster": {"transport": "plaintext"}},
            "a mixed ring cannot talk",
        ),
        ([machine(1, SERVERS, state={"server": DEPLOYED, "units": RUNNING})], {"database": EXTERNAL}, "both at once"),
    ],
)
def test_refusals_name_the_cause_and_touch_nothing(tmp_path, machines, variables, said):
    with pytest.raises(Refused, match=said):
        prepare(tmp_path, *machines, check_mode=False, **variables)
    assert not list(tmp_path.iterdir())


def test_a_translated_address_is_not_advertised(tmp_path):
    behind_nat = alone(connectsTo="203.0.113.7", state={"defaultAddress": "10.0.0.1"})
    assert prepare(tmp_path, behind_nat)["plan"]["hosts"]["h1"]["address"] == "10.0.0.1"


def test_secrets_are_kept_and_each_host_gets_only_its_own(tmp_path):
    machines = machine(1, SERVERS), machine(2, DATABASE)
    first = prepare(tmp_path, *machines, check_mode=False)
    assert prepare(tmp_path, *machines)["secrets"] == first["secrets"]
    assert "postgres.password" in first["secrets"]["h2"].keys() - first["secrets"]["h1"].keys()
    assert "internode.pem" in first["secrets"]["h1"].keys() - first["secrets"]["h2"].keys()
    assert "PRIVATE" not in str(first["plan"])
    stored = [file for file in tmp_path.rglob("[!.]*") if file.is_file()]
    assert {file.stat().st_mode & 0o777 for file in stored} == {0o600}


@pytest.mark.parametrize(
    ("machines", "verifier"),
    [
        ([alone()], "h1"),
        ([machine(1, SERVERS), machine(2, SERVERS), machine(3, SERVERS, DATABASE)], "h2"),
        ([machine(1, SERVERS), machine(2, DATABASE, chosenVerifier=True)], "h2"),
    ],
)
def test_one_host_verifies_and_gets_what_a_copy_needs(tmp_path, machines, verifier):
    answer = prepare(tmp_path, *machines, backup=VERIFIED, cluster={"ui": False})
    plan = answer["plan"]
    assert [name for name, host in plan["hosts"].items() if "temporal-verifier.timer" in host["units"]] == [verifier]
    sent = [program["folder"] for program in plan["hosts"][verifier]["missingPrograms"]]
    assert [sent.count(plan["folders"][name]) for name in ("server", "copyPostgres")] == [1, 1]
    assert "store.env" in answer["secrets"][verifier]
    assert plan["verifyCalendar"] == "*:10,30,50 UTC"


def test_what_backups_record_does_not_depend_on_the_controller(tmp_path):
    backup = {"destination": "s3://backups/shop"}
    here = prepare(tmp_path / "here", alone(), backup=backup)
    there = prepare(tmp_path / "there", alone(), backup=backup, hosts={"secrets": "vault"})
    assert here["plan"]["backup"] == there["plan"]["backup"]
    assert here["plan"]["backup"]["spec"]["name"] == "shop"


def test_a_controller_without_the_secrets_may_not_replace_them(tmp_path):
    for controller in ("first", "second"):
        (tmp_path / controller).mkdir()
    identity = prepare(tmp_path / "first", alone(), check_mode=False)["plan"]["identity"]
    claimed = alone(state={"identity": identity})
    assert prepare(tmp_path / "first", claimed)["plan"]["identity"] == identity
    with pytest.raises(Refused, match="copy that folder"):
        prepare(tmp_path / "second", claimed, check_mode=False)
    assert not list((tmp_path / "second").iterdir())


def test_in_a_rotation_each_stage_trusts_the_certificates_of_the_stages_beside_it(tmp_path):
    folder, stale = tmp_path / "site", tmp_path / "stale"
    folder.mkdir()
    secrets = ClusterSecrets(
        Spec.model_validate({"name": "shop", "backup": "none", "target": {"hosts": {"inventory": str(folder)}}})
    )
    stages = [prepare(folder, alone(), check_mode=False)]
    shutil.copytree(folder, stale)
    for stage, too_early in (("trust", "switch"), ("switch", "retire"), ("retire", "trust")):
        with pytest.raises(Refused, match=f"`{stage}`"):
            rotation.advance(secrets, too_early)
        for _ in range(2):
            rotation.advance(secrets, stage)
        claimed = alone(state={"identity": stages[-1]["plan"]["identity"]})
        stages.append(prepare(folder, claimed, check_mode=False))

    def trusts(one, other):
        return [
            any(
                not pki.renewal_reason(other["secrets"]["h1"][f"{link}.pem"], authority)
                for authority in re.findall(r"(?s)-----BEGIN.*?END CERTIFICATE-----", bundle)
            )
            for link in ("internode", "frontend")
            for bundle in [one["plan"]["authorities"][f"{link}-ca.crt"]]
        ]

    for before, after in itertools.pairwise(stages):
        assert trusts(before, after) == trusts(after, before) == [True, True]
        assert before["plan"]["authorities"] != after["plan"]["authorities"]
    assert trusts(stages[-1], stages[0]) == [False, False]
    with pytest.raises(Refused, match="copy that folder"):
        prepare(stale, alone(state={"identity": stages[1]["plan"]["identity"]}))


FRAGMENTS = ["{{ 1 }}", "{% if %}", "{#", "#jinja2:", "\n", "'", '"', "\\", "1e3", "no", "1:30", "é", " ", "!", "~"]
TEXT = st.lists(st.sampled_from(FRAGMENTS), max_size=4).map("".join)
VALUES = st.recursive(
    TEXT | st.integers() | st.booleans() | st.floats(allow_nan=False, allow_infinity=False),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=6,
)


@given(VALUES)
def test_ansible_reads_rendered_variables_as_they_were_written(tmp_path_factory, value):
    file = tmp_path_factory.getbasetemp() / "variables.yml"
    file.write_text(to_ansible_yaml({"given": value}))
    loader = DataLoader()
    loaded = loader.load_from_file(str(file), cache="none", trusted_as_template=True)
    assert repr(Templar(loader).template(loaded)["given"]) == repr(value)
