"""Counts false alarms: full runs on healthy clusters, on 1 and 4 partitions, half of them with every core busy."""

import argparse
import os
import subprocess
import sys
import tempfile
from collections import Counter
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


def run_series(partition_count, busy, runs, at_once):
    """Every feature is on, so any result other than a pass is printed."""
    spec = {
        "cluster": {"shards": 16},
        "dynamicConfig": everywhere({**partitions(partition_count), "matching.enableFairness": True}),
        "namespaces": [{"name": "orders", "queues": [{"name": "bake", "rateLimit": 2, "weights": {"vip": 3}}]}],
    }
    with tempfile.TemporaryDirectory() as folder, local_cluster(Path(folder), **spec) as cluster:
        Path(folder).chmod(0o755)
        cluster.apply()
        with busy_cores(os.cpu_count() if busy else 0), ThreadPoolExecutor(at_once) as pool:
            reports = list(pool.map(lambda _: cluster.json("smoke", expect=None), range(runs)))
    others = [row for report in reports for row in report["results"] if row["status"] != "passed"]
    for row in others:
        print(f"  {row['status']} {row['name']}: {row['detail']}")
    alarms = sum(not report["ok"] for report in reports)
    print(
        f"{partition_count} partitions, {'busy' if busy else 'quiet'}: {alarms} false alarms in {runs} runs; "
        f"results other than a pass: {dict(Counter(row['status'] for row in others))}; "
        f"slowest run {max(report['seconds'] for report in reports):.0f} s; load {os.getloadavg()[0]:.1f}",
        flush=True,
    )
    return alarms


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=25, help="in each series")
    parser.add_argument("--at-once", type=int, default=3)
    parser.add_argument("--partitions", type=int, nargs="+", default=[1, 4])
    parser.add_argument("--cores", nargs="+", choices=["quiet", "busy"], default=["quiet", "busy"])
    options = parser.parse_args()
    alarms = [
        run_series(count, cores == "busy", options.runs, options.at_once)
        for count in options.partitions
        for cores in options.cores
    ]
    print(f"{sum(alarms)} false alarms in {len(alarms) * options.runs} runs")
    sys.exit(any(alarms))


if __name__ == "__main__":
    main()
