"""Runs the steps of one stage of an upgrade, and keeps each one's time and result."""

import time
from collections.abc import Awaitable, Iterator
from contextlib import contextmanager

import psycopg
from temporalio.service import RPCError

from temporal_ops import terminal
from temporal_ops.core.report import Report
from temporal_ops.core.upgrade_report import Stage
from temporal_ops.errors import OpsError
from temporal_smoke.results import CannotJudge, Result, Status

# What the outside world can do to a step. Anything else is a bug of ours, and no reason to roll back.
TROUBLE = (OpsError, RPCError, psycopg.Error, OSError)
_FAILURES_NAMED = 3


class StepFailed(Exception):
    """Names the step. The stage says why."""


class Steps:
    def __init__(self, title: str) -> None:
        self.stage = Stage(title)
        self._began = time.monotonic()

    async def run(self, name: str, work: Awaitable[str | Report]) -> None:
        """The work says what it saw, or gives the checks that it ran."""
        began = time.monotonic()
        try:
            with self.attempt(name):
                seen = await work
                detail = seen if isinstance(seen, str) else self._judge(seen)
        except CannotJudge as reason:
            self.record(name, Status.SKIPPED, str(reason))
        else:
            self.record(name, Status.PASSED, detail, time.monotonic() - began)

    @contextmanager
    def attempt(self, name: str) -> Iterator[None]:
        """Records only a failure."""
        began = time.monotonic()
        try:
            with terminal.working(f"{self.stage.title}: {name}"):
                yield
        except TROUBLE as error:
            raise self.failed(name, error, time.monotonic() - began) from error

    def failed(self, name: str, error: Exception, seconds: float) -> StepFailed:
        terminal.note(f"  failed: {error}")
        self.record(name, Status.FAILED, " ".join(str(error).split()), seconds)
        return StepFailed(name)

    def record(self, name: str, status: Status, detail: str, seconds: float = 0.0) -> None:
        self.stage.steps.append(Result(self.stage.title, name, status, detail, seconds))
        self.stage.seconds = time.monotonic() - self._began

    def _judge(self, report: Report) -> str:
        self.stage.checks.append(report)
        counts = ", ".join(f"{count} {status}" for status, count in report.counts.items() if count)
        if report.ok:
            return counts
        named = (f"{failure.title}: {failure.detail}" for failure in report.failures[:_FAILURES_NAMED])
        raise OpsError("\n".join([f"{counts}:", *named]))
