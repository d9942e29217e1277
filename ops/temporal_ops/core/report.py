"""The results of checks as a table, as JSON and as JUnit XML."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any
from xml.etree import ElementTree

from temporal_ops.terminal import printable
from temporal_smoke.results import Result, Status

_WIDEST_TITLE = 48


@dataclass(frozen=True)
class Report:
    title: str
    results: Sequence[Result]
    seconds: float = 0.0

    @property
    def failures(self) -> list[Result]:
        return [result for result in self.results if result.status is Status.FAILED]

    @property
    def ok(self) -> bool:
        return not self.failures

    @property
    def counts(self) -> dict[str, int]:
        counted = Counter(result.status for result in self.results)
        return {status.value: counted[status] for status in Status}

    def summary(self) -> str:
        counts = ", ".join(f"{count} {status}" for status, count in self.counts.items() if count)
        return f"{printable(self.title)}: {counts or 'nothing checked'} in {self.seconds:.1f} s"

    def table(self) -> str:
        """Plain text, safe for a terminal."""
        width = min(_WIDEST_TITLE, max((len(printable(result.title)) for result in self.results), default=0))
        lines, group = [], None
        for result in self.results:
            if result.group != group:
                group = result.group
                lines.append(printable(group))
            status = result.status.upper() if result.status is Status.FAILED else result.status
            title, detail = printable(result.title), printable(result.detail)
            lines.append(f"  {status:7}  {title:{width}}  {result.seconds:4.1f} s  {detail}")
        return "\n".join([*lines, self.summary()])

    def as_json(self) -> dict[str, Any]:
        return {
            "title": self.title,
            "ok": self.ok,
            "seconds": round(self.seconds, 3),
            "counts": self.counts,
            "results": [{**asdict(result), "seconds": round(result.seconds, 3)} for result in self.results],
        }


def junit(*reports: Report) -> str:
    """One test suite for each report. What is off counts as skipped."""
    root = ElementTree.Element("testsuites")
    for report in reports:
        counts = report.counts
        suite = ElementTree.SubElement(
            root,
            "testsuite",
            name=printable(report.title),
            tests=str(len(report.results)),
            failures=str(counts[Status.FAILED]),
            errors="0",
            skipped=str(counts[Status.OFF] + counts[Status.SKIPPED]),
            time=f"{report.seconds:.3f}",
        )
        suite.extend([_test_case(result) for result in report.results])
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{ElementTree.tostring(root, encoding="unicode")}\n'


def _test_case(result: Result) -> ElementTree.Element:
    # XML has no way to hold most control characters, so they are spelt out as for a terminal.
    case = ElementTree.Element(
        "testcase", classname=printable(result.group), name=printable(result.title), time=f"{result.seconds:.3f}"
    )
    detail = printable(result.detail)
    if result.status is Status.PASSED:
        ElementTree.SubElement(case, "system-out").text = detail
    elif result.status is Status.FAILED:
        ElementTree.SubElement(case, "failure", message=detail).text = detail
    else:
        ElementTree.SubElement(case, "skipped", message=f"{result.status}: {detail}")
    return case
