"""Waits for the partitions that are being dropped to empty."""

import asyncio
import time
from datetime import timedelta

from temporal_ops import terminal
from temporal_ops.adapters.stored_cluster import read_stored
from temporal_ops.core.dynamic_config import DynamicConfig
from temporal_ops.core.endpoints import DatabaseLogin
from temporal_ops.core.stranding import Reach, tally
from temporal_ops.errors import OpsError
from temporal_ops.spec.base import format_duration

_LOOK_EVERY_SECONDS = 2
_REPORT_EVERY_SECONDS = 10


async def await_drain(login: DatabaseLogin, config: DynamicConfig, version: str, patience: timedelta) -> None:
    """Fails once no task has left for as long as `patience`."""
    reach = Reach(config, version)
    fewest, progressed, reported = float("inf"), time.monotonic(), float("-inf")
    was_empty = False
    while True:
        began = time.monotonic()
        waiting = read_stored(login, lambda each: reach.may_miss(each) and reach.misses_partition(each)).unread
        count, now = sum(each.backlog.tasks for each in waiting), time.monotonic()
        # Twice, because a task that was routed just before the servers changed over may still be on its way.
        if count == 0 and was_empty:
            return
        was_empty = count == 0
        if count < fewest:
            fewest, progressed = count, now
        if count and now - reported >= _REPORT_EVERY_SECONDS:
            terminal.note(f"  {tally(waiting)} to go")
            reported = now
        if count and now - progressed > patience.total_seconds():
            raise OpsError(
                f"{tally(waiting)} still wait in the dropped partitions, and none has left for "
                f"{format_duration(patience)}. They are still read, so nothing is stranded. Run workers for them, "
                "then apply again."
            )
        # Reading a large backlog is work for the database, so it gets a rest in proportion.
        await asyncio.sleep(max(_LOOK_EVERY_SECONDS, 4 * (now - began)))
