"""The connection and the namespaces that checks run in."""

import asyncio
import functools
import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any, TypeVar

from google.protobuf.duration_pb2 import Duration
from temporalio.api.errordetails.v1 import NamespaceNotFoundFailure
from temporalio.api.namespace.v1 import NamespaceInfo
from temporalio.api.workflowservice.v1 import (
    DescribeNamespaceRequest,
    GetSystemInfoRequest,
    RegisterNamespaceRequest,
)
from temporalio.client import Client
from temporalio.converter import DataConverter
from temporalio.runtime import Runtime, TelemetryConfig
from temporalio.service import RPCError, RPCStatusCode, ServiceClient

from temporal_smoke.expectations import RESERVED, Feature, Scope
from temporal_smoke.results import CannotRun

T = TypeVar("T")

_RETENTION = timedelta(hours=1)
_POLL_SECONDS = 0.2
_OPENING_SECONDS = 60


@functools.cache
def quiet_runtime() -> Runtime:
    """Checks make activities and workflows fail on purpose, and the SDK would print each failure."""
    logging.getLogger("temporalio").addHandler(logging.NullHandler())
    return Runtime(telemetry=TelemetryConfig(logging=None), worker_heartbeat_interval=None)


async def reconnect(client: Client) -> Client:
    """A connection of our own to the same server, with the same credentials."""
    connection = await ServiceClient.connect(replace(client.service_client.config, runtime=quiet_runtime()))
    return derive(client, service_client=connection, data_converter=DataConverter.default)


def derive(client: Client, **changes: Any) -> Client:
    settings: dict[str, Any] = {**client.config(), **changes}
    return Client(**settings)


async def unless(call: Awaitable[T], *tolerated: RPCStatusCode) -> T | None:
    """The call's result, or None if the server answers with one of these errors."""
    try:
        return await call
    except RPCError as error:
        if error.status not in tolerated:
            raise
        return None


async def eventually(look: Callable[[], Awaitable[T | None]]) -> T:
    """The first true value that `look` returns. The caller sets the deadline."""
    while not (found := await look()):
        await asyncio.sleep(_POLL_SECONDS)
    return found


async def describe_namespace(client: Client, name: str) -> NamespaceInfo:
    request = DescribeNamespaceRequest(namespace=name)
    return (await client.workflow_service.describe_namespace(request, retry=True)).namespace_info


@dataclass(frozen=True)
class Site:
    """A namespace that is ready for checks, and what its server says about it."""

    client: Client
    scope: Scope
    version: str
    info: NamespaceInfo
    has_nexus: bool

    @classmethod
    async def open(cls, client: Client, scope: Scope) -> "Site":
        client = derive(client, namespace=scope.namespace)
        async with asyncio.timeout(_OPENING_SECONDS):
            system = await client.workflow_service.get_system_info(GetSystemInfoRequest(), retry=True)
            info = await unless(describe_namespace(client, scope.namespace), RPCStatusCode.NOT_FOUND)
            if info is None and not scope.reserved:
                raise CannotRun(f"namespace {scope.namespace!r} does not exist; name one that does")
            info = info or await _register(client)
            await eventually(lambda: _serves_namespace(client))
        return cls(client, scope, system.server_version, info, system.capabilities.nexus)

    def older_than(self, minor: int) -> bool:
        """False for a server that reports no version: its features speak for themselves."""
        return bool(self.version) and tuple(map(int, self.version.split(".")[:2])) < (1, minor)

    def reports_off(self, feature: Feature) -> bool:
        reported = {
            Feature.NEXUS: self.has_nexus,
            Feature.SCHEDULES: self.info.supports_schedules,
            Feature.STANDALONE_ACTIVITIES: self.info.capabilities.standalone_activities,
            Feature.UPDATES: self.info.capabilities.sync_update,
        }
        return not reported.get(feature, True)


async def _register(client: Client) -> NamespaceInfo:
    request = RegisterNamespaceRequest(
        namespace=client.namespace,
        description="Used by `temporal-ops smoke`. Holds no application data.",
        workflow_execution_retention_period=Duration(seconds=int(_RETENTION.total_seconds())),
    )
    await unless(client.workflow_service.register_namespace(request, retry=True), RPCStatusCode.ALREADY_EXISTS)
    return await describe_namespace(client, client.namespace)


async def _serves_namespace(client: Client) -> bool:
    """A frontend remembers for a moment that a namespace was missing, also when another run has since made it."""
    try:
        await client.get_workflow_handle(f"{RESERVED}-nothing").describe()
    except RPCError as error:
        if error.status is not RPCStatusCode.NOT_FOUND:
            raise
        return not any(detail.Is(NamespaceNotFoundFailure.DESCRIPTOR) for detail in error.grpc_status.details)
    return True
