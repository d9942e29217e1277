"""Workflows that stay open across a change.

One release of this package may begin them and a later one finish them, so these, and the workflows that
`checks/in_flight.py` borrows, must keep replaying their old histories.
"""

import asyncio
from datetime import timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy

from temporal_smoke.workflows.basics import ATTEMPT, Shout, Tally
from temporal_smoke.workflows.queues import Enqueue

_NEVER = timedelta(days=365)


@workflow.defn
class Manifest:
    """Stays open from begin to finish. Its memo says what was begun."""

    @workflow.run
    async def run(self) -> None:
        await workflow.wait_condition(lambda: False)


@workflow.defn
class SleepAcross:
    def __init__(self) -> None:
        self._closed = False

    @workflow.run
    async def run(self, seconds: float) -> bool:
        """Returns whether a timer that is not due is still waiting."""
        distant = asyncio.create_task(workflow.sleep(_NEVER))
        await workflow.sleep(seconds)
        # A workflow that ended early could be deleted before anyone asked for its result.
        await workflow.wait_condition(lambda: self._closed)
        return not distant.done()

    @workflow.signal
    def close(self) -> None:
        self._closed = True


@workflow.defn
class RetryAcross:
    @workflow.run
    async def run(self) -> int:
        policy = RetryPolicy(timedelta(seconds=1), backoff_coefficient=1)
        return int(await workflow.execute_activity("recover", start_to_close_timeout=ATTEMPT, retry_policy=policy))


@workflow.defn
class ParentAcross:
    @workflow.run
    async def run(self) -> list[str]:
        return await workflow.execute_child_workflow(Tally.run, id=f"{workflow.info().workflow_id}-child")


WORKFLOWS: list[type] = [Manifest, SleepAcross, RetryAcross, ParentAcross, Tally, Enqueue, Shout]
