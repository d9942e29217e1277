"""The one thing about an upgrade that cannot be observed: that the running version has yet to pass its gates.

It is kept in the data of smoke's namespace, so every target has it, every operator sees it and backups include it.
"""

from pydantic import BaseModel, ValidationError
from temporalio.api.namespace.v1 import UpdateNamespaceInfo
from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest, UpdateNamespaceRequest
from temporalio.client import Client
from temporalio.service import RPCStatusCode

from temporal_ops.errors import Refused
from temporal_smoke.expectations import RESERVED
from temporal_smoke.site import unless

_KEY = "temporal-ops.open-hop"
_FORMAT = 1


class OpenHop(BaseModel, frozen=True):
    format: int = _FORMAT
    old: str
    new: str
    began: float
    restore_point: str | None = None
    dead_letters: int | None = None
    """How many there were before the hop."""
    in_flight: bool = True
    """The work of `smoke --begin` is untouched, so that its absence would be a loss."""
    failure: str | None = None
    """Set before rolling back, so that a rollback which is cut short is finished and not forgotten."""


async def read(client: Client) -> OpenHop | None:
    describing = client.workflow_service.describe_namespace(DescribeNamespaceRequest(namespace=RESERVED), retry=True)
    described = await unless(describing, RPCStatusCode.NOT_FOUND)
    if not (text := described and described.namespace_info.data.get(_KEY)):
        return None
    try:
        hop = OpenHop.model_validate_json(text)
    except ValidationError:
        hop = None
    if hop is None or hop.format > _FORMAT:
        raise Refused("a newer temporal-ops left an upgrade of this cluster unfinished; finish it with that one")
    return hop


async def write(client: Client, hop: OpenHop | None) -> None:
    """None closes the hop. The namespace must exist, as it does after any smoke run."""
    info = UpdateNamespaceInfo(data={_KEY: hop.model_dump_json() if hop else ""})
    await client.workflow_service.update_namespace(
        UpdateNamespaceRequest(namespace=RESERVED, update_info=info), retry=True
    )
