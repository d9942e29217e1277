"""Tasks that wait in a queue with no worker, more that keep arriving, and a count of how often each ran."""

import asyncio
import uuid
from collections import Counter
from contextlib import asynccontextmanager
from datetime import timedelta

from temporalio import activity, workflow
from temporalio.common import Priority
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from temporal_ops.adapters import backlog, postgres

PATIENCE = 400
_BATCH = 50
_MOST_ARRIVALS = 2000


@workflow.defn
class Batch:
    @workflow.run
    async def run(self, queue: str, names: list[str]) -> None:
        await asyncio.gather(
            *(
                workflow.execute_activity(
                    "tick",
                    name,
                    task_queue=queue,
                    # Rescues a task that went to a stopped worker's last poll. A stranded one never times out.
                    start_to_close_timeout=timedelta(seconds=90),
                    priority=Priority(fairness_key=f"tenant-{index % 3}"),
                )
                for index, name in enumerate(names)
            )
        )


async def until(holds):
    async with asyncio.timeout(PATIENCE):
        while not await asyncio.to_thread(holds):
            await asyncio.sleep(0.5)


class Load:
    def __init__(self, client, queue):
        self.client, self.queue = client, queue
        self.sent, self.ran, self.handles = [], Counter(), []

    def stored(self, login):
        """Waiting tasks by partition and by whether they are in the fair tables."""
        with postgres.connect(login) as connection:
            found = backlog.read_partitions(connection, only=lambda key: key.name == self.queue)
        return {(each.partition, each.fair): each.backlog.tasks for each in found if each.backlog.tasks}

    def scheduler(self):
        runner = UnsandboxedWorkflowRunner()
        return Worker(self.client, task_queue=f"{self.queue}-flows", workflows=[Batch], workflow_runner=runner)

    def worker(self):
        @activity.defn(name="tick")
        async def tick(name: str) -> None:
            self.ran[name] += 1

        return Worker(self.client, task_queue=self.queue, activities=[tick])

    async def send(self, count):
        names = [uuid.uuid4().hex for _ in range(count)]
        self.sent += names
        start = self.client.start_workflow
        self.handles.append(
            await start(Batch.run, args=[self.queue, names], id=names[0], task_queue=f"{self.queue}-flows")
        )

    async def fill(self, login, count):
        for _ in range(count // _BATCH):
            await self.send(_BATCH)
        await until(lambda: sum(self.stored(login).values()) == count)

    @asynccontextmanager
    async def arriving(self):
        stop = asyncio.Event()

        async def keep_sending():
            for _ in range(_MOST_ARRIVALS):
                if stop.is_set():
                    return
                await self.send(2)
                await asyncio.sleep(0.25)

        sender = asyncio.create_task(keep_sending())
        try:
            yield
        finally:
            stop.set()
            await sender

    async def all_ran_once(self):
        async with asyncio.timeout(PATIENCE):
            for handle in self.handles:
                await handle.result()
        assert self.ran == Counter(self.sent)
