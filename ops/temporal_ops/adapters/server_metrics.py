"""Reads throttling and database latency from the servers' own metrics."""

import re
from collections.abc import Sequence

import requests
from prometheus_client.parser import text_string_to_metric_families

from temporal_ops.core.health import ServerLoad
from temporal_ops.errors import Unreachable

# The page can run to megabytes, so only these lines are parsed. The suffixes are those of the OpenTelemetry form.
_WANTED = re.compile(
    r"^(?:service_errors_resource_exhausted(?:_total)?|persistence_latency(?:_(?:milli)?seconds)?_(?:sum|count))\{.*$",
    re.MULTILINE,
)
_DATABASE_CALLS, _DATABASE_SECONDS = "calls", "seconds"


def read_counters(urls: Sequence[str]) -> dict[str, float]:
    counters: dict[str, float] = {}
    for url in urls:
        try:
            response = requests.get(url, timeout=20)
            response.raise_for_status()
        except requests.RequestException as error:
            raise Unreachable(f"cannot read the server's metrics at {url} ({type(error).__name__})") from None
        if not (lines := _WANTED.findall(response.text)):
            raise Unreachable(f"{url} serves no Temporal server metrics")
        for family in text_string_to_metric_families("\n".join(lines)):
            for sample in family.samples:
                name, value = _counter(sample.name, sample.labels), sample.value
                if name:
                    scale = 1000 if sample.name.endswith("milliseconds_sum") else 1
                    counters[name] = counters.get(name, 0) + value / scale
    return counters


def _counter(metric: str, labels: dict[str, str]) -> str | None:
    if metric.startswith("persistence_latency"):
        return _DATABASE_SECONDS if metric.endswith("_sum") else _DATABASE_CALLS
    cause = labels.get("resource_exhausted_cause", "")
    # One busy workflow is its author's matter, and no limit of the server's.
    return None if cause == "BusyWorkflow" else f"{labels.get('service_name', 'server')} {cause}"


def load_between(before: dict[str, float], after: dict[str, float], seconds: float) -> ServerLoad:
    rise = {name: value - before.get(name, 0) for name, value in after.items() if value > before.get(name, 0)}
    calls, spent = rise.pop(_DATABASE_CALLS, 0), rise.pop(_DATABASE_SECONDS, 0)
    return ServerLoad(seconds, rise, calls, spent)
