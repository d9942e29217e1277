"""One small workflow for each thing that applications rely on."""

import asyncio
from contextlib import suppress
from datetime import timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.contrib.workflow_streams import WorkflowStream
from temporalio.exceptions import ActivityError, TimeoutError

from temporal_smoke import activities

# Long enough for a busy machine, short enough that a task lost on its way is sent again within a check's time.
ATTEMPT = timedelta(seconds=20)
_AT_ONCE = timedelta(milliseconds=1)
_SHORT = timedelta(seconds=1)


async def shout(text: str) -> str:
    return await workflow.execute_activity(activities.shout, text, start_to_close_timeout=ATTEMPT)


@workflow.defn
class Shout:
    @workflow.run
    async def run(self, text: str) -> str:
        return await shout(text)


@workflow.defn
class ShoutLocally:
    @workflow.run
    async def run(self, text: str) -> str:
        return await workflow.execute_local_activity(activities.shout, text, start_to_close_timeout=ATTEMPT)


@workflow.defn
class Retry:
    @workflow.run
    async def run(self) -> int:
        return await workflow.execute_activity(
            activities.succeed_late, start_to_close_timeout=ATTEMPT, retry_policy=RetryPolicy(_AT_ONCE)
        )


@workflow.defn
class GiveUp:
    @workflow.run
    async def run(self, attempts: int) -> None:
        policy = RetryPolicy(_AT_ONCE, maximum_attempts=attempts)
        with suppress(ActivityError):
            await workflow.execute_activity(activities.always_fail, start_to_close_timeout=ATTEMPT, retry_policy=policy)


@workflow.defn
class TimeOut:
    @workflow.run
    async def run(self) -> str:
        """Returns the kind of timeout that ended an activity that hangs."""
        try:
            await workflow.execute_activity(
                activities.hang, start_to_close_timeout=_SHORT, retry_policy=RetryPolicy(maximum_attempts=1)
            )
        except ActivityError as error:
            if isinstance(error.cause, TimeoutError) and error.cause.type:
                return error.cause.type.name
            raise
        return "none"


@workflow.defn
class Resume:
    @workflow.run
    async def run(self) -> str:
        # Only the heartbeat timeout can end the first attempt in time.
        return await workflow.execute_activity(
            activities.stall_then_resume,
            start_to_close_timeout=timedelta(hours=1),
            heartbeat_timeout=_SHORT,
            retry_policy=RetryPolicy(_AT_ONCE),
        )


@workflow.defn
class Parent:
    @workflow.run
    async def run(self, text: str) -> str:
        return await workflow.execute_child_workflow(Shout.run, text, id=f"{workflow.info().workflow_id}-child")


@workflow.defn
class Tally:
    """Collects words until it is closed."""

    def __init__(self) -> None:
        self._words: list[str] = []
        self._closed = False

    @workflow.run
    async def run(self) -> list[str]:
        await workflow.wait_condition(lambda: self._closed)
        return self._words

    @workflow.signal
    def add(self, word: str) -> None:
        self._words.append(word)

    @workflow.signal
    def close(self) -> None:
        self._closed = True

    @workflow.query
    def words(self) -> list[str]:
        return self._words

    @workflow.update
    def add_and_count(self, word: str) -> int:
        self._words.append(word)
        return len(self._words)

    @add_and_count.validator
    def _refuse_empty(self, word: str) -> None:
        if not word:
            raise ValueError("a word cannot be empty")


@workflow.defn
class Sleep:
    @workflow.run
    async def run(self, seconds: float) -> float:
        """Returns how long it slept by the server's clock."""
        began = workflow.now()
        await workflow.sleep(seconds)
        return (workflow.now() - began).total_seconds()


@workflow.defn
class CleanUpOnCancel:
    @workflow.run
    async def run(self) -> None:
        try:
            await workflow.execute_activity(
                activities.work_until_cancelled,
                start_to_close_timeout=timedelta(hours=1),
                heartbeat_timeout=ATTEMPT,
                cancellation_type=workflow.ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
            )
        finally:
            await asyncio.shield(shout("clean up"))


@workflow.defn
class Relay:
    @workflow.run
    async def run(self, legs: int, run_ids: list[str]) -> list[str]:
        run_ids = [*run_ids, workflow.info().run_id]
        if len(run_ids) < legs:
            workflow.continue_as_new(args=[legs, run_ids])
        return run_ids


@workflow.defn
class CountRuns:
    @workflow.run
    async def run(self) -> int:
        return (workflow.get_last_completion_result(int) or 0) + 1


@workflow.defn
class Broadcast:
    """Publishes words, then stays open for subscribers."""

    @workflow.init
    def __init__(self, words: list[str]) -> None:
        self._stream = WorkflowStream()

    @workflow.run
    async def run(self, words: list[str]) -> None:
        topic = self._stream.topic("words", type=str)
        for word in words:
            topic.publish(word)
        await workflow.wait_condition(lambda: False)


WORKFLOWS: list[type] = [
    Shout,
    ShoutLocally,
    Retry,
    GiveUp,
    TimeOut,
    Resume,
    Parent,
    Tally,
    Sleep,
    CleanUpOnCancel,
    Relay,
    CountRuns,
    Broadcast,
]
