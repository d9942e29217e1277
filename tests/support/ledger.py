"""A steady load that remembers every acknowledged start, to show afterwards that none was lost."""

import asyncio
import time
import uuid
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from datetime import timedelta

from temporalio import activity, workflow
from temporalio.service import RPCError
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

_LONGEST_LOAD_SECONDS = 1800


@activity.defn
async def echo(text: str) -> str:
    return text


@workflow.defn
class Echo:
    @workflow.run
    async def run(self, text: str) -> str:
        return await workflow.execute_activity(echo, text, start_to_close_timeout=timedelta(seconds=5))


def echo_worker(client, queue):
    return Worker(
        client, task_queue=queue, workflows=[Echo], activities=[echo], workflow_runner=UnsandboxedWorkflowRunner()
    )


@dataclass
class Ledger:
    queue: str
    acknowledged: list = field(default_factory=list)
    finished: dict = field(default_factory=dict)
    """Seconds from asking for the start to holding the right result, by workflow id."""
    errors: list = field(default_factory=list)
    """What callers saw, after the SDK's own retries."""

    @property
    def longest_stall(self):
        return max(self.finished.values())

    async def progresses(self, count=5, seconds=180):
        """Wait until this many more workflows have finished."""
        goal = len(self.finished) + count
        async with asyncio.timeout(seconds):
            while len(self.finished) < goal:
                await asyncio.sleep(0.1)

    async def call(self, client, name):
        began = time.monotonic()
        try:
            handle = await client.start_workflow(Echo.run, name, id=name, task_queue=self.queue)
        except RPCError as error:
            self.errors.append(f"start: {error}")
            return
        self.acknowledged.append(name)
        while True:
            try:
                assert await handle.result() == name
                break
            except RPCError as error:
                self.errors.append(f"result: {error}")
                await asyncio.sleep(1)
        self.finished[name] = time.monotonic() - began


@asynccontextmanager
async def steady_load(client, per_second=5, patience=240):
    """Runs while the body does, which must not block the loop: use `asyncio.to_thread`.

    On leaving, every acknowledged workflow must finish with its own result.
    """
    ledger = Ledger(f"ledger-{uuid.uuid4().hex[:8]}")
    calls = []

    async def keep_starting():
        for number in range(per_second * _LONGEST_LOAD_SECONDS):
            calls.append(asyncio.create_task(ledger.call(client, f"{ledger.queue}-{number}")))
            await asyncio.sleep(1 / per_second)

    async with echo_worker(client, ledger.queue):
        starter = asyncio.create_task(keep_starting())
        try:
            await ledger.progresses(1)
            yield ledger
            starter.cancel()
            done, _ = await asyncio.wait(calls, timeout=patience)
            for call in done:
                call.result()
        finally:
            for task in (starter, *calls):
                task.cancel()
    lost = set(ledger.acknowledged) - set(ledger.finished)
    assert not lost, (
        f"{len(lost)} of {len(ledger.acknowledged)} acknowledged workflows never finished: {ledger.errors[-3:]}"
    )
