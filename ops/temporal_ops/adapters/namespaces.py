"""Reads and changes what Temporal stores: namespaces, search attributes and queue limits."""

import asyncio
from collections.abc import Sequence
from typing import assert_never

import tenacity
from temporalio.api.enums.v1 import IndexedValueType, TaskQueueType
from temporalio.api.operatorservice import v1 as operator
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice import v1 as service
from temporalio.client import Client
from temporalio.service import RPCError, RPCStatusCode

from temporal_ops.core import steps
from temporal_ops.core.observed import NamespaceState, QueueLimits, ServerState
from temporal_ops.spec.namespaces import Namespace

_ACTIVITY = TaskQueueType.TASK_QUEUE_TYPE_ACTIVITY
_ATTRIBUTE_TYPES = {
    "Keyword": IndexedValueType.INDEXED_VALUE_TYPE_KEYWORD,
    "Text": IndexedValueType.INDEXED_VALUE_TYPE_TEXT,
    "Int": IndexedValueType.INDEXED_VALUE_TYPE_INT,
    "Double": IndexedValueType.INDEXED_VALUE_TYPE_DOUBLE,
    "Bool": IndexedValueType.INDEXED_VALUE_TYPE_BOOL,
    "Datetime": IndexedValueType.INDEXED_VALUE_TYPE_DATETIME,
    "KeywordList": IndexedValueType.INDEXED_VALUE_TYPE_KEYWORD_LIST,
}
_ATTRIBUTE_NAMES = {number: name for name, number in _ATTRIBUTE_TYPES.items()}
_CALLS_AT_ONCE = 8

# Each service learns of a new namespace from its own cache, a moment after it is registered.
_once_known = tenacity.retry(
    retry=tenacity.retry_if_exception(
        lambda error: isinstance(error, RPCError) and error.status == RPCStatusCode.NOT_FOUND
    ),
    wait=tenacity.wait_fixed(0.1),
    stop=tenacity.stop_after_delay(30),
    reraise=True,
)


async def observe(client: Client, wanted: Sequence[Namespace]) -> ServerState:
    info = await client.workflow_service.get_cluster_info(service.GetClusterInfoRequest(), retry=True)
    turns = asyncio.Semaphore(_CALLS_AT_ONCE)

    async def one(namespace: Namespace) -> NamespaceState | None:
        async with turns:
            return await _observe_namespace(client, namespace)

    states = await asyncio.gather(*map(one, wanted))
    found = {namespace.name: state for namespace, state in zip(wanted, states, strict=True) if state}
    return ServerState(info.server_version, info.history_shard_count, info.cluster_name, found)


async def _observe_namespace(client: Client, namespace: Namespace) -> NamespaceState | None:
    try:
        request = service.DescribeNamespaceRequest(namespace=namespace.name)
        described = await client.workflow_service.describe_namespace(request, retry=True)
    except RPCError as error:
        if error.status == RPCStatusCode.NOT_FOUND:
            return None
        raise
    listed = await client.operator_service.list_search_attributes(
        operator.ListSearchAttributesRequest(namespace=namespace.name), retry=True
    )
    return NamespaceState(
        retention=described.config.workflow_execution_retention_ttl.ToTimedelta(),
        search_attributes={name: _ATTRIBUTE_NAMES[kind] for name, kind in listed.custom_attributes.items()},
        queues={queue.name: await queue_limits(client, namespace.name, queue.name) for queue in namespace.queues},
    )


@_once_known
async def queue_limits(client: Client, namespace: str, queue: str) -> QueueLimits:
    request = service.DescribeTaskQueueRequest(
        namespace=namespace, task_queue=TaskQueue(name=queue), task_queue_type=_ACTIVITY, report_config=True
    )
    config = (await client.workflow_service.describe_task_queue(request, retry=True)).config
    # A cleared limit leaves its metadata behind, so only the inner message tells.
    rate, per_key = (
        _as_written(limit.rate_limit.requests_per_second) if limit.HasField("rate_limit") else None
        for limit in (config.queue_rate_limit, config.fairness_keys_rate_limit_default)
    )
    return QueueLimits(rate, per_key, {key: _as_written(w) for key, w in config.fairness_weight_overrides.items()})


def _as_written(stored: float) -> float:
    """Temporal stores 32-bit floats, so 0.1 comes back as 0.10000000149."""
    return float(f"{stored:.6g}")


async def perform(client: Client, step: steps.ServerStep) -> None:
    match step:
        case steps.CreateNamespace():
            register = service.RegisterNamespaceRequest(namespace=step.namespace)
            register.workflow_execution_retention_period.FromTimedelta(step.retention)
            try:
                await client.workflow_service.register_namespace(register, retry=True)
            except RPCError as error:
                if error.status != RPCStatusCode.ALREADY_EXISTS:
                    raise
        case steps.SetRetention():
            update = service.UpdateNamespaceRequest(namespace=step.namespace)
            update.config.workflow_execution_retention_ttl.FromTimedelta(step.retention)
            await client.workflow_service.update_namespace(update, retry=True)
        case steps.AddSearchAttributes():
            attributes = {name: _ATTRIBUTE_TYPES[kind] for name, kind in step.attributes.items()}
            add = operator.AddSearchAttributesRequest(namespace=step.namespace, search_attributes=attributes)
            await _once_known(client.operator_service.add_search_attributes)(add, retry=True)
        case steps.SetQueueLimits():
            await _once_known(client.workflow_service.update_task_queue_config)(_limits_update(step), retry=True)
        case _:
            assert_never(step)


def _limits_update(step: steps.SetQueueLimits) -> service.UpdateTaskQueueConfigRequest:
    request = service.UpdateTaskQueueConfigRequest(
        namespace=step.namespace,
        identity="temporal-ops",
        task_queue=step.queue,
        task_queue_type=_ACTIVITY,
        set_fairness_weight_overrides=step.new.weights,
        unset_fairness_weight_overrides=sorted(step.old.weights.keys() - step.new.weights.keys()),
    )
    for update, rate in (
        (request.update_queue_rate_limit, step.new.rate_limit),
        (request.update_fairness_key_rate_limit_default, step.new.per_key_rate_limit),
    ):
        # An update with no limit inside clears it.
        update.reason = "set by temporal-ops"
        if rate is not None:
            update.rate_limit.SetInParent()
            update.rate_limit.requests_per_second = rate
    return request
