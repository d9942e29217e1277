"""Nexus operations, through an endpoint that lives as long as the check."""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta

from temporalio.api.nexus.v1 import Endpoint, EndpointSpec, EndpointTarget
from temporalio.api.operatorservice.v1 import (
    CreateNexusEndpointRequest,
    DeleteNexusEndpointRequest,
    ListNexusEndpointsRequest,
)
from temporalio.client import WorkflowExecutionStatus
from temporalio.service import RPCStatusCode

from temporal_smoke import activities
from temporal_smoke.expectations import RESERVED
from temporal_smoke.probe import Probe, terminate
from temporal_smoke.results import CannotJudge, require_equal
from temporal_smoke.site import unless
from temporal_smoke.workflows.basics import Shout
from temporal_smoke.workflows.nexus import CallNexus, ShoutingHandler

_ABANDONED_AFTER = timedelta(days=1)


async def nexus(probe: Probe) -> str:
    if not probe.site.scope.reserved:
        raise CannotJudge("an endpoint belongs to the whole cluster, not to this namespace")
    name, queue, handler_id = probe.new_id(), probe.own_queue("service"), probe.new_id()
    target = EndpointTarget(worker=EndpointTarget.Worker(namespace=probe.client.namespace, task_queue=queue))
    request = CreateNexusEndpointRequest(spec=EndpointSpec(name=name, target=target))

    def ours(endpoint: Endpoint) -> bool:
        # An endpoint has no timeout, so each run also removes those of runs that were killed.
        age = datetime.now(UTC) - endpoint.created_time.ToDatetime(UTC)
        return endpoint.spec.name == name or (endpoint.spec.name.startswith(f"{RESERVED}-") and age > _ABANDONED_AFTER)

    async def register() -> object:
        # Endpoints share one table version, so runs that change it at the same moment conflict.
        creating = probe.client.operator_service.create_nexus_endpoint(request, retry=True)
        return await unless(creating, RPCStatusCode.ALREADY_EXISTS)

    await probe.create(register(), lambda: _remove_endpoints(probe, ours))
    probe.undo.push_async_callback(terminate, probe.client.get_workflow_handle(handler_id))
    worker = probe.worker(
        queue,
        workflows=[CallNexus, Shout],
        activities=[activities.shout],
        nexus_service_handlers=[ShoutingHandler(handler_id)],
    )
    async with worker:
        caller = await probe.start(CallNexus.run, name, queue=queue)

        async def ended() -> bool:
            described = await caller.describe()
            for operation in described.raw_description.pending_nexus_operations:
                if failure := operation.last_attempt_failure.message:
                    probe.waiting_for = f"a Nexus operation, whose last attempt failed with: {failure}"
            return described.status is not WorkflowExecutionStatus.RUNNING

        await probe.until("the Nexus operations", ended)
        require_equal("the operations' results", await caller.result(), ["NOW", "LATER"])
    return "one operation answered at once, and one through a workflow and its callback"


async def _remove_endpoints(probe: Probe, chosen: Callable[[Endpoint], bool]) -> None:
    operator, request = probe.client.operator_service, ListNexusEndpointsRequest()
    found: list[Endpoint] = []
    while True:
        page = await operator.list_nexus_endpoints(request, retry=True)
        found += filter(chosen, page.endpoints)
        if not page.next_page_token:
            break
        request.next_page_token = page.next_page_token
    for endpoint in found:
        deletion = DeleteNexusEndpointRequest(id=endpoint.id, version=endpoint.version)
        await unless(operator.delete_nexus_endpoint(deletion, retry=True), RPCStatusCode.NOT_FOUND)
