"""Proof that every history shard is loaded, through the public API alone."""

import asyncio
import itertools
from datetime import timedelta

import farmhash
from temporalio.api.common.v1 import WorkflowExecution
from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest, DescribeWorkflowExecutionRequest
from temporalio.client import Client
from temporalio.service import RPCError, RPCStatusCode

_NAMESPACE = "temporal-system"
_AT_ONCE = 8
_TIMEOUT = timedelta(seconds=30)


def id_for_each_shard(namespace_id: str, shards: int) -> dict[int, str]:
    """Workflow ids that the server's formula sends to each shard."""
    ids: dict[int, str] = {}
    names = (f"temporal-ops-probe-{number}" for number in itertools.count())
    while len(ids) < shards:
        name = next(names)
        ids.setdefault(farmhash.Fingerprint32(f"{namespace_id}_{name}") % shards + 1, name)
    return ids


async def silent_shard(client: Client, shards: int) -> str | None:
    """Ask each shard for a workflow that does not exist, which only a loaded one can say. Names one that cannot."""
    service = client.workflow_service
    described = await service.describe_namespace(DescribeNamespaceRequest(namespace=_NAMESPACE), retry=True)
    unasked = list(id_for_each_shard(described.namespace_info.id, shards).items())
    failures: list[str] = []

    async def ask_in_turn() -> None:
        while unasked and not failures:
            shard, name = unasked.pop()
            request = DescribeWorkflowExecutionRequest(
                namespace=_NAMESPACE, execution=WorkflowExecution(workflow_id=name)
            )
            try:
                await service.describe_workflow_execution(request, retry=True, timeout=_TIMEOUT)
            except RPCError as error:
                if error.status != RPCStatusCode.NOT_FOUND:
                    failures.append(f"shard {shard} does not answer: {error.message}")

    await asyncio.gather(*(ask_in_turn() for _ in range(_AT_ONCE)))
    return failures[0] if failures else None
