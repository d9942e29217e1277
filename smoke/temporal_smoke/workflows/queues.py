"""Fills a queue with activities."""

import asyncio
from dataclasses import dataclass
from datetime import timedelta

from temporalio import workflow
from temporalio.common import Priority

from temporal_smoke.workflows.basics import ATTEMPT, shout


@dataclass(frozen=True)
class Batch:
    """Tasks that differ only in their number."""

    name: str
    size: int
    priority: int | None = None
    tenant: str | None = None
    weight: float | None = None
    seconds: float = ATTEMPT.total_seconds()
    """How long one attempt may take."""

    @property
    def labels(self) -> list[str]:
        return [f"{self.name}-{number}" for number in range(self.size)]


@workflow.defn
class Enqueue:
    @workflow.run
    async def run(self, queue: str, batches: list[Batch]) -> list[str]:
        tasks = [
            workflow.start_activity(
                "record",
                label,
                task_queue=queue,
                result_type=str,
                start_to_close_timeout=timedelta(seconds=batch.seconds),
                priority=Priority(batch.priority, batch.tenant, batch.weight),
            )
            for batch in batches
            for label in batch.labels
        ]
        # Scheduled last, so by the time it is done the others have most likely reached their queue.
        await shout("enqueued")
        return list(await asyncio.gather(*tasks))


WORKFLOWS: list[type] = [Enqueue]
