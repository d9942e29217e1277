"""The activities that the checks run."""

import asyncio
from collections.abc import Callable
from typing import Any

from temporalio import activity
from temporalio.exceptions import ApplicationError

SUCCEEDS_ON_ATTEMPT = 3
CHECKPOINT = "halfway"


@activity.defn
async def shout(text: str) -> str:
    return text.upper()


@activity.defn
async def pad(length: int) -> str:
    return "x" * length


@activity.defn
async def succeed_late() -> int:
    attempt = activity.info().attempt
    if attempt < SUCCEEDS_ON_ATTEMPT:
        raise ApplicationError(f"attempt {attempt}")
    return attempt


@activity.defn
async def always_fail() -> None:
    raise ApplicationError("failing on purpose")


@activity.defn
async def hang() -> None:
    await asyncio.Event().wait()


@activity.defn
async def stall_then_resume() -> str:
    """Records a checkpoint and falls silent. A later attempt returns the checkpoint that the server hands it."""
    if details := activity.info().heartbeat_details:
        return str(details[0])
    activity.heartbeat(CHECKPOINT)
    await asyncio.Event().wait()
    raise AssertionError("nothing sets the event")


@activity.defn
async def work_until_cancelled() -> None:
    while True:
        # An activity learns of its cancellation from the answer to a heartbeat.
        activity.heartbeat(CHECKPOINT)
        await asyncio.sleep(0.1)


ORDINARY: list[Callable[..., Any]] = [
    shout,
    pad,
    succeed_late,
    always_fail,
    hang,
    stall_then_resume,
    work_until_cancelled,
]


class Recorder:
    """Notes the order in which tasks reach a worker."""

    def __init__(self) -> None:
        self.labels: list[str] = []
        self._changed = asyncio.Event()

    @activity.defn(name="record")
    async def record(self, label: str) -> str:
        # A task whose answer was lost comes again.
        if label not in self.labels:
            self.labels.append(label)
            self._changed.set()
        return label

    async def until(self, count: int) -> None:
        while len(self.labels) < count:
            self._changed.clear()
            await self._changed.wait()
