"""Dispatch limits, as a race between a limited queue and a free one.

A limit bounds what may run in the time that the race took, so a slow machine cannot fail it. The free queue shows
that this machine could have run everything in that time, so a slow machine cannot pass it either.
"""

import asyncio
import time
from collections.abc import Sequence

from temporalio.api.taskqueue.v1 import RateLimit
from temporalio.api.workflowservice.v1 import UpdateTaskQueueConfigRequest

from temporal_smoke.backlog import Backlog, partitions_here
from temporal_smoke.probe import Probe
from temporal_smoke.results import CannotJudge, Disproved, LooksOff
from temporal_smoke.workflows.queues import Batch

_RATE = 1.0
_LIMIT = UpdateTaskQueueConfigRequest.RateLimitUpdate(rate_limit=RateLimit(requests_per_second=_RATE))
_NO_LIMIT = UpdateTaskQueueConfigRequest.RateLimitUpdate()


async def rate_limit(probe: Probe) -> str:
    return await _race(probe, "update_queue_rate_limit", [None], Disproved)


async def per_key_rate_limit(probe: Probe) -> str:
    # The old matcher takes this setting and ignores it.
    return await _race(probe, "update_fairness_key_rate_limit_default", ["one", "two"], LooksOff)


async def _race(probe: Probe, setting: str, tenants: Sequence[str | None], unlimited: type[Disproved]) -> str:
    partitions = await partitions_here(probe)
    size = 14 + 4 * partitions
    batches = [Batch(tenant or "task", size, tenant=tenant) for tenant in tenants]
    limited, free = Backlog(probe, probe.own_queue("limited")), Backlog(probe, probe.own_queue("free"))
    await limited.configure(**{setting: _LIMIT})
    await asyncio.gather(limited.add(*batches), free.add(Batch("task", size)))
    # Registered last, so that it runs before any leftover tasks are discarded.
    probe.undo.push_async_callback(limited.configure, **{setting: _NO_LIMIT})

    began = time.monotonic()
    # The limited queue has a head start and more slots, so only a limit can make it lose.
    async with limited.worker(slots=8):
        await probe.wait("the first task of the limited queue", limited.recorder.until(1))
        async with free.worker(slots=3):
            await probe.wait("the tasks of the free queue", free.recorder.until(size))
            counts = [len(set(limited.recorder.labels) & set(batch.labels)) for batch in batches]
            took = time.monotonic() - began
            await limited.configure(**{setting: _NO_LIMIT})
            await asyncio.gather(free.emptied(), limited.emptied())

    # Each partition keeps its own allowance, and starts with some in hand.
    allowed = 2 * partitions + 2 + _RATE * took
    ran = " and ".join(map(str, counts))
    seen = f"at {_RATE:g} a second{' a key' * (len(tenants) > 1)}, {ran} of {size} ran while a free queue ran {size}"
    if max(counts) > allowed:
        raise unlimited(f"{seen}; the limit allows {allowed:.0f} in those {took:.1f} s")
    if allowed >= size:
        raise CannotJudge(f"the free queue took {took:.0f} s, in which the limit allows every task")
    return seen
