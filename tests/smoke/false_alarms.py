"""Counts false alarms: full runs on healthy clusters, on 1 and 4 partitions, half of them with every core busy."""

import argparse
import os
import signal
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from tests.smoke.rig import everywhere, partitions
from tests.support.cluster import local_cluster


@contextmanager
def busy_cores(count):
    spinners = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(count)]
    try:
        yield
    finally:
        for spinner in spinners:
            spinner.kill()
            spinner.wait()


@contextmanager
def healthy_cluster(partition_count):
    """Every feature is on, so every check should pass."""
    spec = {
        "cluster": {"shards": 16},
        "dynamicConfig": everywhere({**partitions(partition_count), "matching.enableFairness": True}),
        "namespaces": [{"name": "orders", "queues": [{"name": "bake", "rateLimit": 2, "weights": {"vip": 3}}]}],
    }
    with tempfile.TemporaryDirectory() as folder, local_cluster(Path(folder), **spec) as cluster:
        Path(folder).chmod(0o755)
        yield cluster.apply()


def raises_alarm(cluster, series):
    report = cluster.json("smoke", expect=None)
    lines = [f"{series}: {report['counts']} in {report['seconds']:.0f} s, at load {os.getloadavg()[0]:.1f}"]
    lines += [
        f"  {row['status']} {row['name']}: {row['detail']}" for row in report["results"] if row["status"] != "passed"
    ]
    print("\n".join(lines), flush=True)
    return not report["ok"]


def count_alarms(cluster, series, busy, runs, at_once):
    with busy_cores(os.cpu_count() if busy else 0), ThreadPoolExecutor(at_once) as pool:
        return sum(pool.map(lambda _: raises_alarm(cluster, series), range(runs)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=25, help="in each series")
    parser.add_argument("--at-once", type=int, default=3)
    parser.add_argument("--partitions", type=int, nargs="+", default=[1, 4])
    parser.add_argument("--cores", nargs="+", choices=["quiet", "busy"], default=["quiet", "busy"])
    options = parser.parse_args()
    # So that the cluster is stopped, whatever ends the count.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    alarms = []
    for count in options.partitions:
        with healthy_cluster(count) as cluster:
            for cores in options.cores:
                series = f"{count} partitions, {cores}"
                alarms.append(count_alarms(cluster, series, cores == "busy", options.runs, options.at_once))
    print(f"{sum(alarms)} false alarms in {len(alarms) * options.runs} runs")
    sys.exit(any(alarms))


if __name__ == "__main__":
    main()
