"""Specs as people save and type them."""

from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from temporal_ops.adapters.files import to_yaml
from temporal_ops.errors import Refused
from temporal_ops.flows.check import load_spec
from temporal_ops.flows.lifecycle import write_starter
from temporal_ops.spec.base import format_duration, parse_duration
from temporal_ops.spec.document import read_document

CLEAN = """\
name: shop
namespaces:
  - name: commandes-été
    retention: 7d
    queues:
      - {name: a, rateLimit: 1, fairness: true, weights: {vip: 3}}
      - {name: b, rateLimit: 1, fairness: true, weights: {vip: 3}}
"""
ANCHORED = """\
x-slow: &slow {rateLimit: 2, fairness: true, weights: {vip: 3}}
x-slower: &slower {<<: *slow, rateLimit: 1}
name: shop
namespaces:
  - name: commandes-été
    retention: 7d
    queues:
      - {<<: *slower, name: a}
      - {<<: *slower, name: b}
"""


@pytest.fixture
def load(tmp_path):
    def from_content(content):
        file = tmp_path / "cluster.yaml"
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_spec(file)

    return from_content


@pytest.mark.parametrize(
    "saved",
    [
        pytest.param(CLEAN.replace("\n", "\r\n"), id="CRLF"),
        pytest.param(CLEAN.encode("utf-8-sig"), id="BOM"),
        pytest.param(CLEAN.encode("utf-16"), id="UTF-16"),
        pytest.param(CLEAN.replace("\n", "  # ☕\n"), id="comments"),
        pytest.param(f"---\n{CLEAN}...\n", id="document markers"),
        pytest.param(CLEAN + "dynamicConfig:\n  # a: b\ndatabase:\ntarget:\n  local:\n", id="emptied sections"),
        pytest.param(ANCHORED, id="anchors"),
        pytest.param(CLEAN.replace("7d", "168h"), id="hours"),
        pytest.param(CLEAN.replace("7d", "7 days"), id="words"),
    ],
)
def test_a_saved_form_reads_like_the_clean_file(load, saved):
    assert load(saved).model_dump() == load(CLEAN).model_dump()


def test_a_name_alone_gives_a_local_cluster_with_a_default_namespace(load):
    spec = load("name: shop")
    assert (spec.target.local.port, spec.cluster.shards) == (7233, 512)
    assert [namespace.name for namespace in spec.namespaces] == ["default"]


def test_words_that_older_yaml_reads_as_other_things_stay_text(load):
    spec = load(
        "name: shop\nnamespaces: [{name: no, queues: [{name: 2027-01-02, fairness: true, weights: {007: 2, on: 3}}]}]"
    )
    queue = spec.namespaces[0].queues[0]
    assert (spec.namespaces[0].name, queue.name, queue.weights) == ("no", "2027-01-02", {"007": 2, "on": 3})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + "name: other\n", r"yaml:8: duplicate key 'name', first given on line 1"),
        (CLEAN.replace("7d", "7"), r"yaml:4: namespaces\[0\].retention: 7 has no unit"),
        (CLEAN.replace("7d", "banana"), r"yaml:4: .*'banana' is not a duration"),
        (CLEAN.replace("7d", "5m"), r"yaml:4: .*at least 1h"),
        (CLEAN.replace("retention", "retension"), r"yaml:4: .*did you mean retention\?"),
        (CLEAN + "shards: 4\n", r"yaml:8: shards: .*belongs under cluster"),
        (CLEAN + "cluster: {version: 1.30}\n", r"yaml:8: cluster.version: .*in quotes"),
        (CLEAN + "cluster: {version: '1.28.0'}\n", r"yaml:8: .*not a release from 1.29 to 1.33"),
        (CLEAN.replace("name: b", "name: a"), r"queue 'a' is listed twice"),
        (CLEAN.replace("  - name", "\t- name"), r"yaml:3: .*not tabs"),
        (CLEAN.replace("name: shop", "name:\xa0shop"), r"yaml:2: .*non-breaking space"),
        (f"```yaml\n{CLEAN}```\n", r"yaml:1: .*Markdown"),
        (CLEAN.replace("name: shop", "name: My Shop"), r"yaml:1: name: .*use a-z, digits"),
        (CLEAN + "target: {local: {memory: 4GB}}\n", r"yaml:8: target.local.memory: .*like 4Gi"),
        (CLEAN.encode("latin-1"), r"yaml:3: .*UTF-8"),
        (CLEAN + "target: {kubernetes: }\n", r"target.kubernetes.context: this key is required"),
        ("", r"name: this key is required"),
    ],
)
def test_a_fault_is_named_with_its_line(load, content, message):
    with pytest.raises(Refused, match=message):
        load(content)


def test_a_password_written_into_the_spec_is_refused_without_being_repeated(load):
    with pytest.raises(Refused, match="holds no secret values") as refusal:
        load(CLEAN + "database: {external: {host: db, password: hunter2}}")
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        pytest.param(CLEAN + "#" * 5_000_000, "limit of 5 MB", id="size"),
        pytest.param("a: " + "[" * 100_000, "nested deeper|nesting depth", id="nesting"),
        pytest.param("a: &a [*a]", "aliases are expanded", id="endless alias"),
        pytest.param(
            "k0: &k0 [x, x]\n" + "".join(f"k{n + 1}: &k{n + 1} [*k{n}, *k{n}]\n" for n in range(30)),
            "aliases are expanded",
            id="doubling aliases",
        ),
        pytest.param(
            "k0: &k0 [x]\n" + "".join(f"k{n + 1}: &k{n + 1} [*k{n}]\n" for n in range(300)),
            "nested deeper",
            id="nesting through aliases",
        ),
    ],
)
def test_runaway_input_is_refused(load, content, message):
    with pytest.raises(Refused, match=message):
        load(content)


def test_init_writes_a_valid_spec_and_never_replaces_one(tmp_path):
    file = tmp_path / "cluster.yaml"
    write_starter(file, "null", 9000)
    assert (load_spec(file).name, load_spec(file).target.local.port) == ("null", 9000)
    with pytest.raises(Refused, match="exists already"):
        write_starter(file, "other", 9000)


@given(st.integers(0, 100 * 365 * 86400))
def test_a_printed_duration_reads_back_the_same(seconds):
    assert parse_duration(format_duration(timedelta(seconds=seconds))).total_seconds() == seconds


_scalars = st.text() | st.integers(-(2**63), 2**63) | st.floats(allow_nan=False, allow_infinity=False) | st.booleans()


@given(st.dictionaries(st.text(), _scalars | st.lists(_scalars, max_size=3), max_size=4))
def test_yaml_that_we_write_reads_back_with_the_same_types(tmp_path_factory, data):
    file = tmp_path_factory.getbasetemp() / "written.yaml"
    file.write_text(to_yaml(data), "utf-8")
    read = read_document(file).data
    assert read == data
    assert [type(value) for value in read.values()] == [type(value) for value in data.values()]
