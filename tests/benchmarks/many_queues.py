"""How `check`, `plan` and `apply` grow from 500 queues to 2,000, each size on a fresh local cluster."""

import tempfile
import time
from pathlib import Path

from tests.changes.scale import QUEUES_EACH, counted, many
from tests.support.cluster import local_cluster

SIZES = (50, 200)


def timed(cluster, *arguments):
    began = time.monotonic()
    cluster.run(*arguments)
    return time.monotonic() - began


def measure(namespaces):
    with tempfile.TemporaryDirectory() as folder, local_cluster(Path(folder)) as cluster:
        cluster.apply().edit(namespaces=many(namespaces))
        seconds = {
            "check": timed(cluster, "check"),
            "apply, all new": timed(cluster, "apply"),
            "plan": timed(cluster, "plan", "--exit-code"),
            "apply, no change": timed(cluster, "apply"),
        }
        throttled = dict(counted(cluster, "service_errors_resource_exhausted"))
    print(f"{namespaces} namespaces, {namespaces * QUEUES_EACH} queues; calls throttled: {throttled}", flush=True)
    return seconds


if __name__ == "__main__":
    small, large = map(measure, SIZES)
    for command in small:
        print(f"{command:18} {small[command]:6.1f} s {large[command]:6.1f} s   x{large[command] / small[command]:.1f}")
