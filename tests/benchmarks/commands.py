"""Wall time of each command through the CLI, with programs cached, on a usual cluster and one ten times its size."""

import statistics
import tempfile
import time
from pathlib import Path

from tests.support.cluster import cli, local_cluster

SIZES = {"2 namespaces, 10 queues": (2, 5), "20 namespaces, 100 queues": (20, 5)}
REPEATED = [
    ("check",),
    ("plan",),
    ("apply",),
    ("status",),
    ("env",),
    ("queues",),
    ("doctor",),
    ("smoke", "--quick"),
]


def seconds(action, *arguments, **options):
    began = time.perf_counter()
    action(*arguments, **options)
    return time.perf_counter() - began


def median_seconds(action, *arguments, repeats=3):
    return statistics.median(seconds(action, *arguments) for _ in range(repeats))


def default_cluster(folder, **spec):
    return local_cluster(
        Path(folder),
        target={"local": {"monitoring": True}},
        cluster={"shards": 512, "ui": True},
        dynamicConfig=None,
        **spec,
    )


def first_apply():
    with tempfile.TemporaryDirectory() as folder, default_cluster(folder) as cluster:
        return seconds(cluster.run, "apply")


def main():
    print(f"--help: {median_seconds(cli, '--help', repeats=9):.2f} s")
    print(f"nothing to serving, default spec: {statistics.median(first_apply() for _ in range(3)):.2f} s")
    for size, (namespaces, queues) in SIZES.items():
        wanted = [
            {
                "name": f"team-{n}",
                "queues": [{"name": f"queue-{q}", "rateLimit": 5, "fairness": True} for q in range(queues)],
            }
            for n in range(namespaces)
        ]
        with tempfile.TemporaryDirectory() as folder, default_cluster(folder, namespaces=wanted) as cluster:
            print(f"\n{size}\n  first apply: {seconds(cluster.run, 'apply'):.2f} s", flush=True)
            for command in REPEATED:
                print(f"  {' '.join(command)}: {median_seconds(cluster.run, *command):.2f} s", flush=True)
            print(f"  down: {seconds(cluster.run, 'down'):.2f} s")
            print(f"  apply after down: {seconds(cluster.run, 'apply'):.2f} s")


if __name__ == "__main__":
    main()
