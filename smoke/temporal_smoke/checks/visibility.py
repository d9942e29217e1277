"""Listing workflows, which goes through the second database."""

from temporalio.api.enums.v1 import IndexedValueType
from temporalio.api.operatorservice.v1 import AddSearchAttributesRequest, ListSearchAttributesRequest
from temporalio.common import SearchAttributeKey, SearchAttributePair, TypedSearchAttributes
from temporalio.service import RPCStatusCode

from temporal_smoke.probe import Handle, Probe
from temporal_smoke.results import CannotJudge, require_equal
from temporal_smoke.site import unless
from temporal_smoke.workflows.basics import Shout

_TAG = SearchAttributeKey.for_keyword("SmokeTag")


async def visibility(probe: Probe) -> str:
    handle = await probe.start(Shout.run, "hello")
    await handle.result()
    await _listed(probe, f"WorkflowId = '{handle.id}' AND ExecutionStatus = 'Completed'")
    return "a finished workflow is listed as completed"


async def search_attributes(probe: Probe) -> str:
    if not probe.site.scope.reserved:
        raise CannotJudge("it would take one of this namespace's few search attributes")
    await _register_tag(probe)
    wanted, other = probe.new_id(), probe.new_id()
    tagged, decoy = await _start_tagged(probe, wanted), await _start_tagged(probe, other)
    await _listed(probe, f"WorkflowId = '{decoy.id}'")
    require_equal("workflows with the tag", await _listed(probe, f"{_TAG.name} = '{wanted}'"), [tagged.id])
    return "a custom attribute picked one workflow of two"


async def _register_tag(probe: Probe) -> None:
    operator, namespace = probe.client.operator_service, probe.client.namespace

    async def registered() -> bool:
        known = await operator.list_search_attributes(ListSearchAttributesRequest(namespace=namespace), retry=True)
        if _TAG.name in known.custom_attributes:
            return True
        request = AddSearchAttributesRequest(
            namespace=namespace, search_attributes={_TAG.name: IndexedValueType.INDEXED_VALUE_TYPE_KEYWORD}
        )
        # Another run may be adding it too.
        await unless(operator.add_search_attributes(request, retry=True), RPCStatusCode.ALREADY_EXISTS)
        return False

    await probe.until(f"search attribute {_TAG.name} to be registered", registered)


async def _start_tagged(probe: Probe, tag: str) -> Handle:
    attributes = TypedSearchAttributes([SearchAttributePair(_TAG, tag)])
    # Each server refuses a new attribute until it has refreshed its cache of namespaces.
    return await probe.until(
        f"the server to accept search attribute {_TAG.name}",
        lambda: unless(probe.start(Shout.run, tag, search_attributes=attributes), RPCStatusCode.INVALID_ARGUMENT),
    )


async def _listed(probe: Probe, query: str) -> list[str]:
    async def ids() -> list[str]:
        return [found.id async for found in probe.client.list_workflows(query)]

    # Listing is limited to 10 calls a second for all runs together, and may meet a server with a stale cache.
    return await probe.until(
        f"a workflow that matches {query}",
        lambda: unless(ids(), RPCStatusCode.RESOURCE_EXHAUSTED, RPCStatusCode.INVALID_ARGUMENT),
    )
