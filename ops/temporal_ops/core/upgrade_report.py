"""What an upgrade or a rehearsal did: for a terminal, as JSON, as JUnit XML and as Markdown."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from temporal_ops.core.report import Report, junit
from temporal_ops.terminal import printable, printable_lines
from temporal_smoke.results import Result, Status


@dataclass(frozen=True)
class Lock:
    """One stretch of time for which a schema step kept others from a table."""

    table: str
    blocks: str
    """Either "reads and writes" or "writes"."""
    seconds: float


@dataclass
class Stage:
    """A hop, or the work before or after all hops."""

    title: str
    steps: list[Result] = field(default_factory=list)
    locks: list[Lock] = field(default_factory=list)
    checks: list[Report] = field(default_factory=list)
    """The single checks behind those steps that ran several."""
    seconds: float = 0.0

    @property
    def report(self) -> Report:
        return Report(self.title, self.steps, self.seconds)


@dataclass(frozen=True)
class Outcome:
    title: str
    stages: Sequence[Stage]
    version: str | None
    """What runs at the end. None if that is in doubt."""
    verdict: str
    restore_point: str | None = None
    """After a failure: the backup from before the hop that failed."""

    @property
    def ok(self) -> bool:
        return all(stage.report.ok for stage in self.stages)

    def text(self) -> str:
        tables = [stage.report.table() for stage in self.stages]
        return "\n\n".join([printable(self.title), *tables, printable_lines(self.verdict)])

    def as_json(self) -> dict[str, Any]:
        stages = [
            stage.report.as_json()
            | {
                "locks": [{**asdict(lock), "seconds": round(lock.seconds, 3)} for lock in stage.locks],
                "checks": [report.as_json() for report in stage.checks],
            }
            for stage in self.stages
        ]
        summary = {"title": self.title, "ok": self.ok, "version": self.version, "verdict": self.verdict}
        return {**summary, "restorePoint": self.restore_point, "stages": stages}

    def junit(self) -> str:
        return junit(*(stage.report for stage in self.stages))

    def markdown(self) -> str:
        return "\n".join(self._markdown_lines()) + "\n"

    def _markdown_lines(self) -> Iterator[str]:
        yield from (f"## {_plain(self.title)}: {'passed' if self.ok else 'FAILED'}", "", _plain(self.verdict))
        for stage in self.stages:
            yield from ("", f"### {_plain(stage.title)}", "")
            yield from ("| Step | Result | Time | Detail |", "| --- | --- | ---: | --- |")
            for step in stage.steps:
                status = "**FAILED**" if step.status is Status.FAILED else step.status
                yield f"| {_plain(step.title)} | {status} | {step.seconds:.1f} s | {_plain(step.detail)} |"


def _plain(text: str) -> str:
    """A gate's output must not become markup, a table cell or a mention."""
    return re.sub(r"[\\`*_\[\]<>|&@#~$]", lambda found: f"&#{ord(found[0])};", printable(" ".join(text.split())))
