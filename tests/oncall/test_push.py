import json
import socket

import pytest

from temporal_ops.adapters.grafana import Grafana
from temporal_ops.errors import Refused
from temporal_ops.monitoring.boards import BOARDS
from tests.oncall.grafana_stand_in import stand_in
from tests.support.cluster import cli


def push(url, token, *arguments, expect=0):
    return cli("dashboards", "push", *arguments, env={"GRAFANA_URL": url, "GRAFANA_TOKEN": token}, expect=expect)


def test_a_push_writes_only_what_differs():
    with stand_in("/grafana") as grafana:
        first = json.loads(push(f"{grafana.url}/", grafana.token, "--json").stdout)
        assert list(first.values()) == ["created"] * len(BOARDS)
        assert {board["meta"]["folderUid"] for board in grafana.boards.values()} == {"temporal"}

        grafana.boards["temporal-ops-queues"]["dashboard"]["panels"].pop()
        grafana.boards["temporal-ops-server"]["meta"]["folderUid"] = ""
        grafana.writes.clear()
        second = json.loads(push(grafana.url, grafana.token, "--json").stdout)
        changed = {uid: outcome for uid, outcome in second.items() if outcome != "unchanged"}
        assert changed == {"temporal-ops-queues": "updated", "temporal-ops-server": "updated"}
        assert grafana.writes == [("POST", "dashboards/db")] * 2


def test_a_wrong_token_names_the_cure_and_is_not_printed():
    with stand_in() as grafana:
        said = push(grafana.url, "glsa_wrong", expect=1).stderr
    assert "GRAFANA_TOKEN" in said
    assert "glsa_wrong" not in said


def test_a_grafana_that_is_down_is_an_error():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        assert "cannot reach Grafana" in push(f"http://127.0.0.1:{closed.getsockname()[1]}", "t", expect=1).stderr


@pytest.mark.parametrize(
    ("url", "token"),
    [
        ("localhost:3000", "t"),
        ("http://admin:hunter2@localhost", "t"),
        ("http://localhost", ""),
        ("http://localhost", "a\nb"),
    ],
)
def test_bad_settings_are_refused(url, token):
    with pytest.raises(Refused) as refusal:
        Grafana(url, token)
    assert "hunter2" not in str(refusal.value)


def test_an_operation_keeps_one_annotation():
    with stand_in() as server:
        grafana = Grafana(server.url, server.token)
        grafana.annotate("upgrade a&b", "Upgrading", 10)
        grafana.annotate("another", "Something else", 11)
        grafana.annotate("upgrade a&b", "Upgraded", 12, end=20)
    assert [(each["text"], each["time"], each.get("timeEnd")) for each in server.annotations] == [
        ("Upgraded", 10_000, 20_000),
        ("Something else", 11_000, None),
    ]
