from collections import Counter

import psutil
import pytest

from temporal_ops.adapters import postgres
from temporal_ops.adapters.waiting import wait_until
from temporal_ops.core.loads import LOADS
from temporal_ops.flows import bench
from tests.support.cluster import cli, local_cluster

BRIEF = ("--seconds", "3", "--warmup", "0", "--callers", "2")
# The rows of the server's own visibility table, which has a status of 2 for a completed workflow.
COMPLETED = "SELECT workflow_type_name, count(*) FROM executions_visibility WHERE status = 2 GROUP BY 1"


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with local_cluster(tmp_path_factory.mktemp("bench")) as cluster:
        yield cluster.apply()


def test_each_load_reports_work_that_the_server_did(running):
    loads = {each["load"]: each for each in running.json("bench", *BRIEF)["loads"]}
    assert list(loads) == list(LOADS)
    for found in loads.values():
        assert found["errors"] == {}
        assert 0 < found["p50_ms"] <= found["p99_ms"]
        assert found["cpu_ms_per_workflow"].keys() == {"server", "postgres", bench.GENERATOR}
    transitions = {name: each["transitions_per_second"] / each["workflows_per_second"] for name, each in loads.items()}
    assert transitions["activities"] > transitions["backlog"] > transitions["short"]

    def recorded():
        with postgres.connect(running.database, "visibility") as connection:
            completed = Counter(dict(connection.execute(COMPLETED)))
        return all(completed[f"bench-{name}"] >= found["workflows"] for name, found in loads.items())

    wait_until(recorded, "the workflows to be listed", 120)


def test_somebody_elses_cluster_is_loaded_only_with_consent(running):
    assert "--yes" in cli("bench", "--address", running.address, *BRIEF, expect=2).stderr


def test_the_bottleneck_is_the_first_thing_at_its_limit():
    idle = {bench.GENERATOR: 0.1, "server": 0.2}
    assert bench.bottleneck(idle, {}) is None
    assert "RpsLimit" in bench.bottleneck(idle, {"frontend RpsLimit": 3})
    assert "load generator" in bench.bottleneck({**idle, bench.GENERATOR: 0.95}, {})
    assert "most of it in server" in bench.bottleneck({**idle, "server": psutil.cpu_count()}, {})
