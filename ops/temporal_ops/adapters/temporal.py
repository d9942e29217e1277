"""Connections to a Temporal frontend, and proof that it really serves."""

from datetime import timedelta
from typing import Any

from temporalio.api.common.v1 import WorkflowExecution
from temporalio.api.workflowservice.v1 import DescribeWorkflowExecutionRequest
from temporalio.client import Client
from temporalio.service import RPCError, RPCStatusCode, TLSConfig

from temporal_ops.core.endpoints import Endpoints
from temporal_ops.errors import Unreachable

FRONTEND_HEALTH = "temporal.api.workflowservice.v1.WorkflowService"
HISTORY_HEALTH = "temporal.api.workflowservice.v1.HistoryService"
_PROBE_TIMEOUT = timedelta(seconds=5)


def connect_options(endpoints: Endpoints) -> dict[str, Any]:
    """Keyword arguments for `Client.connect`."""
    options: dict[str, Any] = {"target_host": endpoints.address, "tls": False}
    if files := endpoints.tls:
        options["tls"] = TLSConfig(
            server_root_ca_cert=files.ca_file.read_bytes(),
            client_cert=files.cert_file.read_bytes(),
            client_private_key=files.key_file.read_bytes(),
            domain=files.server_name,
        )
    return options


async def connect(options: dict[str, Any]) -> Client:
    try:
        return await Client.connect(**options)
    except RuntimeError as error:
        cause = "connection refused" if "ConnectionRefused" in str(error) else str(error)
        raise Unreachable(f"cannot connect to Temporal at {options['target_host']}: {cause}") from None


async def says_serving(client: Client, service: str = FRONTEND_HEALTH) -> bool:
    """The server's own health flag, which never looks at the database."""
    try:
        return await client.service_client.check_health(service=service, timeout=_PROBE_TIMEOUT)
    except RPCError:
        return False


async def prove_serving(client: Client) -> None:
    """Look up a workflow that does not exist: only a working frontend, history and database can say so."""
    request = DescribeWorkflowExecutionRequest(
        namespace="temporal-system", execution=WorkflowExecution(workflow_id="temporal-ops-probe")
    )
    try:
        await client.workflow_service.describe_workflow_execution(request, timeout=_PROBE_TIMEOUT)
    except RPCError as error:
        if error.status != RPCStatusCode.NOT_FOUND or "workflow" not in error.message.lower():
            raise Unreachable(f"Temporal cannot serve a real call: {error.message}") from None
