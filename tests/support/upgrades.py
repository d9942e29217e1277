"""The load that an upgrade must not disturb, on any target."""

import asyncio
import uuid
from contextlib import asynccontextmanager
from datetime import timedelta

from temporalio import workflow
from temporalio.service import RPCError
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from tests.support.ledger import Echo, echo, steady_load


@workflow.defn
class Patient:
    """Goes through timers and children until it is released."""

    released = False

    @workflow.signal
    def release(self) -> None:
        self.released = True

    @workflow.run
    async def run(self, name: str) -> str:
        while not self.released:
            await workflow.execute_child_workflow(Echo.run, name, id=f"{name}-{workflow.uuid4()}")
            await workflow.sleep(timedelta(seconds=30))
        return await workflow.execute_child_workflow(Echo.run, name, id=f"{name}-last")


@asynccontextmanager
async def waiting_callers(client, count=10):
    """Workflows that span the body, each with a caller who waits for its result. Yields the errors that they see."""
    queue, errors = f"patient-{uuid.uuid4().hex[:8]}", []

    async def wait_for(handle):
        while True:
            try:
                return await handle.result()
            except RPCError as error:
                errors.append(f"{handle.id}: {error}")
                await asyncio.sleep(1)

    runner = UnsandboxedWorkflowRunner()
    async with Worker(client, task_queue=queue, workflows=[Patient, Echo], activities=[echo], workflow_runner=runner):
        names = [f"{queue}-{number}" for number in range(count)]
        handles = [await client.start_workflow(Patient.run, name, id=name, task_queue=queue) for name in names]
        callers = [asyncio.create_task(wait_for(handle)) for handle in handles]
        try:
            yield errors
            assert not any(caller.done() for caller in callers), "a workflow ended before it was released"
            for handle in handles:
                await handle.signal(Patient.release)
            assert await asyncio.wait_for(asyncio.gather(*callers), 240) == names
        finally:
            for caller in callers:
                caller.cancel()


@asynccontextmanager
async def under_upgrade_load(client, per_second=1):
    """The body must not block the loop. Afterwards no workflow has failed or is lost, and no caller saw an error."""
    async with waiting_callers(client) as errors, steady_load(client, per_second) as ledger:
        yield ledger
        await ledger.progresses()
    assert errors + ledger.errors == []
