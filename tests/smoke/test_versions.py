"""The whole suite, and work in flight across a restart, on each tested release of the server."""

import pytest

from temporal_ops.core.releases import MINORS
from tests.smoke.rig import not_passed, statuses

pytestmark = pytest.mark.slow

LACKING = {
    29: {"standalone-activity": "skipped", "nexus": "off"},
    30: {"standalone-activity": "skipped"},
}


@pytest.mark.parametrize("minor", [minor for minor, known in MINORS.items() if known.tested])
def test_everything_passes(cluster, minor):
    queues = [
        {"name": "narrow", "fairness": True, "rateLimit": 5, "perKeyRateLimit": 0.1},
        {"name": "wide", "fairness": True, "partitions": 4, "weights": {"vip": 3} if minor >= 30 else {}},
    ]
    cluster.apply(cluster={"version": MINORS[minor].tested}, namespaces=[{"name": "orders", "queues": queues}])
    expected = {"fairness": "off", "weights": "off", **LACKING.get(minor, {})}

    report = cluster.json("smoke")
    assert not_passed(report) == expected
    assert {"fairness orders/narrow", "weights orders/wide"} <= set(statuses(report))

    cluster.run("smoke", "--begin")
    cluster.run("down")
    cluster.apply()
    assert not_passed(cluster.json("smoke", "--finish")) == {}
