"""A check's time is renewed by each step, so that a slow cluster passes and a stuck one does not."""

import asyncio
from types import SimpleNamespace

import pytest

from temporal_smoke.check import Check
from temporal_smoke.expectations import Expectations, Scope
from temporal_smoke.probe import Probe
from temporal_smoke.results import Status

TIMEOUT = 1000


@pytest.mark.parametrize(
    ("steps", "status", "detail"),
    [
        ([600] * 8, Status.PASSED, "done"),
        ([600, 600, 1100, 600], Status.FAILED, "waiting for step 2"),
        ([600] * 20, Status.FAILED, "waiting for step 8"),
    ],
    ids=["slow", "stuck", "endless"],
)
async def test_each_step_has_its_own_time_up_to_a_limit(steps, status, detail, monkeypatch):
    loop, skipped = asyncio.get_running_loop(), []
    monkeypatch.setattr(loop, "time", lambda real=loop.time: real() + sum(skipped))

    async def take(seconds):
        skipped.append(seconds)
        for _ in range(3):
            await asyncio.sleep(0)

    async def prove(probe):
        for number, seconds in enumerate(steps):
            await probe.wait(f"step {number}", take(seconds))
        return "done"

    site = SimpleNamespace(scope=Scope(), older_than=lambda minor: False)
    probe = Probe(site, Expectations(), frozenset(), "queue", "prefix", "steps")
    result = await Check("test", "steps", prove).run(probe, TIMEOUT)
    assert result.status is status
    assert result.detail.endswith(detail)
