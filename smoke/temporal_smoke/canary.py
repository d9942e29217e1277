"""The latest round of checks as Prometheus metrics."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from temporal_smoke.results import Result, Status

CHECK_SUCCESS = "temporal_ops_smoke_check_success"
CHECK_DURATION = "temporal_ops_smoke_check_duration_seconds"
SUCCESS = "temporal_ops_smoke_success"
LAST_RUN = "temporal_ops_smoke_last_run_timestamp_seconds"
RUNS = "temporal_ops_smoke_runs_total"


@dataclass(frozen=True)
class _Round:
    results: Sequence[Result]
    passed: bool
    ended: float


class Canary(Collector):
    def __init__(self) -> None:
        self._latest: _Round | None = None
        self._rounds = {Status.PASSED: 0, Status.FAILED: 0}

    def record(self, results: Sequence[Result]) -> None:
        """No results means that the checks could not run, which is a failure."""
        passed = bool(results) and all(result.status is not Status.FAILED for result in results)
        self._latest = _Round(results, passed, time.time())
        self._rounds[Status.PASSED if passed else Status.FAILED] += 1

    def collect(self) -> Iterator[Metric]:
        runs = CounterMetricFamily(RUNS, "Rounds of smoke checks.", labels=["outcome"])
        for outcome, count in self._rounds.items():
            runs.add_metric([outcome], count)
        yield runs
        if (latest := self._latest) is None:
            return
        yield GaugeMetricFamily(SUCCESS, "Whether the last round ran and had no failure.", value=latest.passed)
        yield GaugeMetricFamily(LAST_RUN, "When the last round ended.", value=latest.ended)
        success = GaugeMetricFamily(CHECK_SUCCESS, "Whether the check passed.", labels=["check", "subject"])
        duration = GaugeMetricFamily(CHECK_DURATION, "How long the check took.", labels=["check", "subject"])
        for result in latest.results:
            if result.status in (Status.PASSED, Status.FAILED):
                success.add_metric([result.name, result.subject], result.status is Status.PASSED)
                duration.add_metric([result.name, result.subject], result.seconds)
        yield from (success, duration)
