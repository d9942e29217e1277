"""A Nexus service and a workflow that calls it."""

import nexusrpc
from nexusrpc.handler import StartOperationContext, service_handler, sync_operation
from temporalio import nexus, workflow

from temporal_smoke.probe import LIFETIME
from temporal_smoke.workflows.basics import Shout


@nexusrpc.service
class Shouting:
    at_once: nexusrpc.Operation[str, str]
    by_workflow: nexusrpc.Operation[str, str]


@service_handler(service=Shouting)
class ShoutingHandler:
    def __init__(self, workflow_id: str) -> None:
        self._workflow_id = workflow_id

    @sync_operation
    async def at_once(self, _context: StartOperationContext, text: str) -> str:
        return text.upper()

    @nexus.workflow_run_operation
    async def by_workflow(self, context: nexus.WorkflowRunOperationContext, text: str) -> nexus.WorkflowHandle[str]:
        return await context.start_workflow(Shout.run, text, id=self._workflow_id, execution_timeout=LIFETIME)


@workflow.defn
class CallNexus:
    @workflow.run
    async def run(self, endpoint: str) -> list[str]:
        service = workflow.create_nexus_client(service=Shouting, endpoint=endpoint)
        return [
            await service.execute_operation(Shouting.at_once, "now"),
            await service.execute_operation(Shouting.by_workflow, "later"),
        ]
