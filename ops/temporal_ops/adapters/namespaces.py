"""Reads and changes what Temporal stores: namespaces, search attributes and queue limits."""

import asyncio
import json
from collections import defaultdict
from collections.abc import Awaitable, Callable, Collection, Iterable, Sequence
from dataclasses import replace
from typing import TypeVar, assert_never

import tenacity
from aiolimiter import AsyncLimiter
from temporalio.api.enums.v1 import ArchivalState, IndexedValueType, TaskQueueType
from temporalio.api.operatorservice import v1 as operator
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice import v1 as service
from temporalio.client import Client
from temporalio.service import RPCError, RPCStatusCode

from temporal_ops import terminal
from temporal_ops.core import steps
from temporal_ops.core.backlog import SYSTEM_NAMESPACE
from temporal_ops.core.observed import Archive, NamespaceState, QueueLimits, ServerState
from temporal_ops.spec.base import format_duration
from temporal_ops.spec.namespaces import Namespace
from temporal_smoke.expectations import is_reserved

Item = TypeVar("Item")
Result = TypeVar("Result")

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
_IDENTITY = "temporal-ops"
# Keys in a namespace's own data.
_RETENTION_NOTE, _QUEUES_NOTE = "temporal-ops/retention", "temporal-ops/limited-queues"

_NAMESPACES_AT_ONCE = 8
_READS_PER_SECOND = 200
# A frontend takes 20 changes a second, and 10 for one namespace.
_CHANGES_PER_SECOND, _CHANGES_PER_SECOND_IN_ONE = 16, 8

# Each service learns of a new namespace from its own cache, a moment after it is registered.
_once_known = tenacity.retry(
    retry=tenacity.retry_if_exception(
        lambda error: isinstance(error, RPCError) and error.status == RPCStatusCode.NOT_FOUND
    ),
    wait=tenacity.wait_fixed(0.2),
    stop=tenacity.stop_after_delay(30),
    reraise=True,
)
# A change whose caller was killed can reach the database and not matching, which then refuses the next one until it
# reads the queue's settings again: every 5 minutes by default.
_once_reread = tenacity.retry(
    retry=tenacity.retry_if_exception_message(match="(?s).*(task_queue_user_data_pkey|exactly one row to be updated)"),
    wait=tenacity.wait_fixed(10),
    stop=tenacity.stop_after_delay(420),
    before_sleep=lambda _: terminal.note("  waiting for the server to notice an earlier change that was cut off"),
    reraise=True,
)


async def observe(client: Client, wanted: Sequence[Namespace], doomed: Collection[str] = ()) -> ServerState:
    info = await client.workflow_service.get_cluster_info(service.GetClusterInfoRequest(), retry=True)
    unlisted = await list_namespaces(client)
    existing = [(namespace, unlisted.pop(namespace.name)) for namespace in wanted if namespace.name in unlisted]
    pace = AsyncLimiter(_READS_PER_SECOND / 10, 0.1)
    states = await _a_few_at_once(lambda pair: _look_inside(client, *pair, pace), existing)
    for name in unlisted.keys() & set(doomed):
        unlisted[name] = replace(unlisted[name], open_runs=await _count(client, name, "ExecutionStatus = 'Running'"))
    return ServerState(
        info.server_version,
        info.history_shard_count,
        info.cluster_name,
        namespaces={namespace.name: state for (namespace, _), state in zip(existing, states, strict=True)},
        unlisted=unlisted,
        cluster_id=info.cluster_id,
    )


async def list_namespaces(client: Client) -> dict[str, NamespaceState]:
    found = {}
    request = service.ListNamespacesRequest(page_size=100)
    while True:
        page = await client.workflow_service.list_namespaces(request, retry=True)
        for each in page.namespaces:
            name, notes, config = each.namespace_info.name, each.namespace_info.data, each.config
            if name != SYSTEM_NAMESPACE and not is_reserved(name):
                archived = config.history_archival_state == ArchivalState.ARCHIVAL_STATE_ENABLED
                found[name] = NamespaceState(
                    retention=config.workflow_execution_retention_ttl.ToTimedelta(),
                    archive=Archive(archived, config.history_archival_uri),
                    replicated=each.is_global_namespace,
                    applied_retention=notes.get(_RETENTION_NOTE),
                    limited_queues=frozenset(json.loads(notes.get(_QUEUES_NOTE) or "[]")),
                )
        if not page.next_page_token:
            return found
        request.next_page_token = page.next_page_token


async def _look_inside(client: Client, wanted: Namespace, state: NamespaceState, pace: AsyncLimiter) -> NamespaceState:
    await pace.acquire()
    listed = await client.operator_service.list_search_attributes(
        operator.ListSearchAttributesRequest(namespace=wanted.name), retry=True
    )
    queues = {}
    for queue in state.limited_queues | {queue.name for queue in wanted.queues}:
        await pace.acquire()
        queues[queue] = await queue_limits(client, wanted.name, queue)
    shortened = wanted.retention < state.retention
    return replace(
        state,
        search_attributes={name: _ATTRIBUTE_NAMES[kind] for name, kind in sorted(listed.custom_attributes.items())},
        queues=queues,
        closed_runs=await _count(client, wanted.name, "ExecutionStatus != 'Running'") if shortened else 0,
    )


@_once_known
async def _count(client: Client, namespace: str, query: str) -> int:
    request = service.CountWorkflowExecutionsRequest(namespace=namespace, query=query)
    return (await client.workflow_service.count_workflow_executions(request, retry=True)).count


@_once_known
async def queue_limits(client: Client, namespace: str, queue: str) -> QueueLimits:
    request = service.DescribeTaskQueueRequest(
        namespace=namespace, task_queue=TaskQueue(name=queue), task_queue_type=_ACTIVITY, report_config=True
    )
    config = (await client.workflow_service.describe_task_queue(request, retry=True)).config
    limits = (config.queue_rate_limit, config.fairness_keys_rate_limit_default)
    # A cleared limit leaves its metadata behind, so only the inner message tells.
    rate, per_key = (
        _as_written(limit.rate_limit.requests_per_second) if limit.HasField("rate_limit") else None for limit in limits
    )
    setters = {limit.metadata.update_identity or "somebody" for limit in limits if limit.HasField("metadata")}
    weights = {key: _as_written(weight) for key, weight in sorted(config.fairness_weight_overrides.items())}
    return QueueLimits(rate, per_key, weights, " and ".join(sorted(setters - {_IDENTITY})))


def _as_written(stored: float) -> float:
    """Temporal stores 32-bit floats, so 0.1 comes back as 0.10000000149."""
    return float(f"{stored:.6g}")


async def perform_all(
    client: Client, planned: Sequence[steps.ServerStep], announce: Callable[[steps.Step], None]
) -> None:
    """Each namespace's steps in their order. New namespaces come first, so that the waits for them overlap."""
    pace = AsyncLimiter(1, 1 / _CHANGES_PER_SECOND)
    own_pace: dict[str, AsyncLimiter] = defaultdict(lambda: AsyncLimiter(1, 1 / _CHANGES_PER_SECOND_IN_ONE))

    @_once_known
    @_once_reread
    async def paced(step: steps.ServerStep) -> None:
        async with own_pace[step.namespace], pace:
            await perform(client, step)

    async def in_order(chain: list[steps.ServerStep]) -> None:
        for step in chain:
            announce(step)
            await paced(step)

    for creating in (True, False):
        chains = defaultdict(list)
        for step in planned:
            if isinstance(step, steps.CreateNamespace) == creating:
                chains[step.namespace].append(step)
        await _a_few_at_once(in_order, chains.values())
    added = [step for step in planned if isinstance(step, steps.AddSearchAttributes)]
    await _a_few_at_once(lambda step: _await_attributes(client, step), added)


@tenacity.retry(
    retry=tenacity.retry_if_exception_message(match="(?s).*search attribute"),
    wait=tenacity.wait_fixed(0.2),
    stop=tenacity.stop_after_delay(90),
    reraise=True,
)
async def _await_attributes(client: Client, step: steps.AddSearchAttributes) -> None:
    """The frontend refuses a new attribute until its namespace cache is refreshed."""
    # They arrive together, so one will do; not every name can stand in a query.
    if name := next((name for name in step.attributes if name.isascii() and name.isidentifier()), None):
        await _count(client, step.namespace, f"`{name}` IS NOT NULL")


async def perform(client: Client, step: steps.ServerStep) -> None:
    update = service.UpdateNamespaceRequest(namespace=step.namespace)
    match step:
        case steps.CreateNamespace():
            await _register(client, step)
        case steps.SetRetention():
            update.config.workflow_execution_retention_ttl.FromTimedelta(step.retention)
            update.update_info.data[_RETENTION_NOTE] = format_duration(step.retention)
            await client.workflow_service.update_namespace(update, retry=True)
        case steps.NoteLimitedQueues():
            update.update_info.data[_QUEUES_NOTE] = json.dumps(sorted(step.queues))
            await client.workflow_service.update_namespace(update, retry=True)
        case steps.SetArchival():
            # With no address given, a namespace keeps the one it has, or takes the server config's.
            state = ArchivalState.ARCHIVAL_STATE_ENABLED if step.enabled else ArchivalState.ARCHIVAL_STATE_DISABLED
            update.config.history_archival_state = update.config.visibility_archival_state = state
            await client.workflow_service.update_namespace(update, retry=True)
        case steps.AddSearchAttributes():
            attributes = {name: _ATTRIBUTE_TYPES[kind] for name, kind in step.attributes.items()}
            add = operator.AddSearchAttributesRequest(namespace=step.namespace, search_attributes=attributes)
            await client.operator_service.add_search_attributes(add, retry=True)
        case steps.SetQueueLimits():
            await client.workflow_service.update_task_queue_config(_limits_update(step), retry=True)
        case steps.DeleteNamespace():
            delete = operator.DeleteNamespaceRequest(namespace=step.namespace)
            await client.operator_service.delete_namespace(delete, retry=True)
        case _:
            assert_never(step)


async def _register(client: Client, step: steps.CreateNamespace) -> None:
    notes = {_RETENTION_NOTE: format_duration(step.retention), _QUEUES_NOTE: json.dumps(sorted(step.limited_queues))}
    request = service.RegisterNamespaceRequest(namespace=step.namespace, data=notes)
    request.workflow_execution_retention_period.FromTimedelta(step.retention)
    try:
        await client.workflow_service.register_namespace(request, retry=True)
    except RPCError as error:
        if error.status != RPCStatusCode.ALREADY_EXISTS:
            raise


def _limits_update(step: steps.SetQueueLimits) -> service.UpdateTaskQueueConfigRequest:
    request = service.UpdateTaskQueueConfigRequest(
        namespace=step.namespace,
        identity=_IDENTITY,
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


async def _a_few_at_once(work: Callable[[Item], Awaitable[Result]], items: Iterable[Item]) -> list[Result]:
    turns = asyncio.Semaphore(_NAMESPACES_AT_ONCE)

    async def one(item: Item) -> Result:
        async with turns:
            return await work(item)

    return await asyncio.gather(*map(one, items))
