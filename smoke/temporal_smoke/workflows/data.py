"""Workflows that push against the server's limits."""

import asyncio
from dataclasses import dataclass

from temporalio import workflow

from temporal_smoke import activities
from temporal_smoke.workflows.basics import ATTEMPT, shout


@workflow.defn
class Measure:
    @workflow.run
    async def run(self, text: str) -> int:
        return len(text)


@dataclass(frozen=True)
class Growth:
    """Grow until the history has this many events and bytes, by rounds of `markers` events of `padding` bytes."""

    events: int = 0
    size: int = 0
    markers: int = 1
    padding: int = 0


@workflow.defn
class Grow:
    @workflow.run
    async def run(self, growth: Growth) -> None:
        info = workflow.info()
        while info.get_current_history_length() < growth.events or info.get_current_history_size() < growth.size:
            # Markers are the cheapest events: they make no task on the server.
            await asyncio.gather(
                *(
                    workflow.execute_local_activity(activities.pad, growth.padding, start_to_close_timeout=ATTEMPT)
                    for _ in range(growth.markers)
                )
            )
            # The server looks at its limits between workflow tasks.
            await shout("next")


WORKFLOWS: list[type] = [Measure, Grow]
