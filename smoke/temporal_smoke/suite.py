"""Runs checks side by side, and removes what they leave."""

import asyncio
import secrets
from collections.abc import Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, field, replace
from datetime import timedelta

from temporalio.client import Client

from temporal_smoke import activities
from temporal_smoke.check import Check
from temporal_smoke.expectations import RESERVED, Expectations, Feature
from temporal_smoke.probe import Probe, make_worker
from temporal_smoke.results import Result, Status, explain
from temporal_smoke.site import Site, reconnect
from temporal_smoke.workflows import basics, data, queues

DEFAULT_TIMEOUT = 90.0
_CHECKS_AT_ONCE = 16
_CLEAN_UP_SECONDS = 30


def new_prefix() -> str:
    return f"{RESERVED}-{secrets.token_hex(4)}"


@dataclass(frozen=True)
class Suite:
    expectations: Expectations = field(default_factory=Expectations)
    left_out: frozenset[Feature] = frozenset()
    timeout: float = DEFAULT_TIMEOUT
    """Seconds that a check may wait for its next step."""
    queue: str = field(default_factory=new_prefix)
    """Starts the name of every queue. The server keeps a row for each name, so a canary reuses its suite."""

    async def run(self, client: Client, checks: Sequence[Check]) -> list[Result]:
        client = await reconnect(client)
        scopes = [self.expectations.home]
        if any(check.in_twins for check in checks):
            scopes += self.expectations.twins
        home, *twins = await asyncio.gather(*(Site.open(client, scope) for scope in scopes))
        prefix, turns = new_prefix(), asyncio.Semaphore(_CHECKS_AT_ONCE)

        async def in_turn(check: Check, site: Site) -> Result:
            async with turns:
                probe = self.probe(site, prefix, check.name)
                return await run_and_clean_up(check, probe, self.timeout)

        work = [(check, site) for check in checks for site in ([home, *twins] if check.in_twins else [home])]
        async with AsyncExitStack() as workers:
            for site in (home, *twins):
                worker = make_worker(
                    site.client,
                    self.queue,
                    workflows=[*basics.WORKFLOWS, *queues.WORKFLOWS, *data.WORKFLOWS],
                    activities=activities.ORDINARY,
                    max_heartbeat_throttle_interval=timedelta(milliseconds=500),
                )
                await workers.enter_async_context(worker)
            async with asyncio.TaskGroup() as group:
                # The checks of dispatch spend longest waiting, so they go first.
                tasks = {
                    index: group.create_task(in_turn(check, site))
                    for index, (check, site) in sorted(enumerate(work), key=lambda job: not job[1][0].in_twins)
                }
        return [tasks[index].result() for index in range(len(work))]

    def probe(self, site: Site, prefix: str, check: str) -> Probe:
        return Probe(site, self.expectations, self.left_out, self.queue, prefix, check)


async def run_and_clean_up(check: Check, probe: Probe, timeout: float) -> Result:
    try:
        result = await check.run(probe, timeout)
    finally:
        trouble = await clean_up(probe)
    if trouble and result.status is not Status.FAILED:
        return replace(result, status=Status.FAILED, detail=f"cannot clean up after the check: {trouble}")
    return result


async def clean_up(probe: Probe) -> str | None:
    """Returns what went wrong, if anything. An interruption waits until the work is done."""
    closing = asyncio.create_task(asyncio.wait_for(probe.undo.aclose(), _CLEAN_UP_SECONDS))
    try:
        await asyncio.shield(closing)
    except asyncio.CancelledError:
        await asyncio.gather(closing, return_exceptions=True)
        raise
    except Exception as error:
        return explain(error)
    return None
