"""One check's handle on the cluster. It remembers what the check creates, so that all of it is removed."""

import asyncio
import itertools
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any, TypeVar

from temporalio.api.enums.v1 import EventType
from temporalio.client import Client, WorkflowHandle
from temporalio.service import RPCStatusCode
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from temporal_smoke.expectations import RESERVED, Expectations, Feature
from temporal_smoke.site import Site, eventually, unless

T = TypeVar("T")
Handle = WorkflowHandle[Any, Any]

# The server ends whatever a killed process leaves behind after this long.
LIFETIME = timedelta(minutes=15)


def make_worker(client: Client, queue: str, **options: Any) -> Worker:
    if "deployment_config" not in options:
        # Left to itself, the SDK hashes every loaded module to make one up.
        options["build_id"] = RESERVED
    return Worker(
        client,
        task_queue=queue,
        # The sandbox costs tens of milliseconds a run, and guards against mistakes that the unit tests would show.
        workflow_runner=UnsandboxedWorkflowRunner(),
        # Eager activities skip the queue, which is the thing under test.
        disable_eager_activity_execution=True,
        # Otherwise a workflow task that a starved machine holds up for 2 s counts as a deadlock.
        debug_mode=True,
        **options,
    )


async def terminate(handle: Handle) -> None:
    await unless(handle.terminate(reason="smoke check ended"), RPCStatusCode.NOT_FOUND)


async def count_events(handle: Handle, kind: EventType.ValueType) -> int:
    return sum(event.event_type == kind for event in (await handle.fetch_history()).events)


@dataclass
class Probe:
    site: Site
    expectations: Expectations
    left_out: frozenset[Feature]
    queue: str
    """Served by a worker with all the ordinary workflows and activities."""
    prefix: str
    """Starts the ids of what this check creates. No other check or run has it."""
    check: str
    waiting_for: str = "the check to end"
    """Named in the result if time runs out."""
    advance: Callable[[], None] = lambda: None
    """Called when the check gets a step further, which renews its time."""
    undo: AsyncExitStack = field(default_factory=AsyncExitStack)
    _serial: "itertools.count[int]" = field(default_factory=itertools.count)

    @property
    def client(self) -> Client:
        return self.site.client

    def own_queue(self, purpose: str) -> str:
        return f"{self.queue}-{self.check}-{purpose}"

    def new_id(self) -> str:
        return f"{self.prefix}-{self.check}-{next(self._serial)}"

    async def create(self, creating: Coroutine[Any, Any, T], remove: Callable[[], Awaitable[object]]) -> T:
        """Create something, and remove it later, even if we are interrupted while the request is under way."""
        request = asyncio.create_task(creating)

        async def settle_and_remove() -> None:
            await asyncio.gather(request, return_exceptions=True)
            await remove()

        self.undo.push_async_callback(settle_and_remove)
        return await asyncio.shield(request)

    async def start(
        self, workflow: Any, *args: Any, queue: str | None = None, client: Client | None = None, **options: Any
    ) -> Handle:
        workflow_id = self.new_id()
        starting = (client or self.client).start_workflow(
            workflow, args=args, id=workflow_id, task_queue=queue or self.queue, execution_timeout=LIFETIME, **options
        )
        handle: Handle = await self.create(starting, lambda: terminate(self.client.get_workflow_handle(workflow_id)))
        self.waiting_for = f"workflow {workflow_id}"
        self.advance()
        return handle

    async def execute(self, workflow: Any, *args: Any, **options: Any) -> Any:
        return await (await self.start(workflow, *args, **options)).result()

    def worker(
        self,
        queue: str,
        *,
        workflows: Sequence[type] = (),
        activities: Sequence[Callable[..., Any]] = (),
        client: Client | None = None,
        **options: Any,
    ) -> Worker:
        return make_worker(client or self.client, queue, workflows=workflows, activities=activities, **options)

    async def until(self, what: str, look: Callable[[], Awaitable[T | None]]) -> T:
        return await self.wait(what, eventually(look))

    async def wait(self, what: str, outcome: Awaitable[T]) -> T:
        self.waiting_for = what
        result = await outcome
        self.advance()
        return result

    async def until_event(self, handle: Handle, kind: EventType.ValueType, times: int = 1) -> None:
        async def happened() -> bool:
            return await count_events(handle, kind) >= times

        await self.until(f"{EventType.Name(kind)} in workflow {handle.id}", happened)
