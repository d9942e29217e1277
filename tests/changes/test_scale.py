"""200 namespaces with 2,000 queues, judged by the server's own counters."""

import pytest

from tests.changes.load import until
from tests.changes.scale import QUEUES_EACH, counted, many

NAMESPACES = 200
CHANGES = ("RegisterNamespace", "UpdateNamespace", "UpdateTaskQueueConfig")
READS = ("ListNamespaces", "DescribeTaskQueue", "OperatorListSearchAttributes", "OperatorAddSearchAttributes")


@pytest.mark.slow
async def test_each_queue_costs_one_call_and_none_is_throttled(cluster):
    queues = NAMESPACES * QUEUES_EACH
    # The namespaces' system workers would only poll, 200 times over.
    cluster.edit(dynamicConfig={"worker.perNamespaceWorkerCount": [{"value": 0}]})
    cluster.apply(namespaces=many(NAMESPACES))
    cluster.run("plan", "--exit-code")

    await until(lambda: counted(cluster, "service_requests")["DescribeTaskQueue"] >= queues)
    calls, throttled = (counted(cluster, name) for name in ("service_requests", "service_errors_resource_exhausted"))
    assert (calls["RegisterNamespace"], calls["DescribeTaskQueue"]) == (NAMESPACES, queues)
    # A call to a namespace that a cache has yet to learn of is made again.
    assert queues <= calls["UpdateTaskQueueConfig"] < queues + NAMESPACES
    assert {operation: throttled[operation] for operation in CHANGES + READS if throttled[operation]} == {}
