"""A check, and how its outcome becomes a result."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass

from temporal_smoke.expectations import Feature
from temporal_smoke.probe import Probe
from temporal_smoke.results import CannotJudge, LooksOff, Result, Status, explain

# Even a check that keeps advancing ends after this many timeouts.
_MOST_TIMEOUTS = 5


@dataclass(frozen=True)
class Check:
    group: str
    name: str
    prove: Callable[[Probe], Awaitable[str]]
    """Returns what it saw, or raises."""
    needs: Feature | None = None
    since: int = 0
    """The first minor release of the server that has the feature."""
    quick: bool = False
    in_twins: bool = False
    """Whether it runs again for each kind of queue that the user has."""

    async def run(self, probe: Probe, timeout: float) -> Result:
        began = time.monotonic()
        status, detail = await self._judge(probe, timeout)
        return Result(self.group, self.name, status, detail, time.monotonic() - began, probe.site.scope.stands_for)

    async def _judge(self, probe: Probe, timeout: float) -> tuple[Status, str]:
        site, began = probe.site, time.monotonic()
        expected = site.scope.features.get(self.needs) if self.needs else None
        if self.needs in probe.left_out:
            return Status.SKIPPED, f"{self.needs} was left out"
        if site.older_than(self.since):
            return Status.SKIPPED, f"needs server 1.{self.since}; this is {site.version}"
        if expected is False:
            return Status.OFF, f"the spec leaves {self.needs} off"
        try:
            if self.needs and site.reports_off(self.needs):
                raise LooksOff(f"the server reports {self.needs} as off")
            async with _while_advancing(probe, timeout):
                return Status.PASSED, await self.prove(probe)
        except TimeoutError:
            return Status.FAILED, f"gave up after {time.monotonic() - began:.0f} s, waiting for {probe.waiting_for}"
        except asyncio.CancelledError as error:
            if (task := asyncio.current_task()) and task.cancelling():
                raise
            # Nobody stopped us: this is how the SDK reports some calls that the server dropped.
            return Status.FAILED, f"a call was dropped, waiting for {probe.waiting_for}: {explain(error)}"
        except CannotJudge as reason:
            return Status.SKIPPED, str(reason)
        except LooksOff as sign:
            return (Status.FAILED, f"{self.needs} should be on, but {sign}") if expected else (Status.OFF, str(sign))
        except Exception as error:  # Whatever went wrong is this check's result; the others go on.
            return Status.FAILED, explain(error)


@asynccontextmanager
async def _while_advancing(probe: Probe, timeout: float) -> AsyncIterator[None]:
    """Times each step rather than the whole check, so that a slow cluster passes and a stuck one does not."""
    now = asyncio.get_running_loop().time
    latest, before = now() + _MOST_TIMEOUTS * timeout, probe.advance
    async with asyncio.timeout(timeout) as deadline:

        def renew() -> None:
            if not deadline.expired():
                deadline.reschedule(min(now() + timeout, latest))

        probe.advance = renew
        try:
            yield
        finally:
            probe.advance = before
