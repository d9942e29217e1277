"""Our defaults and the stock baseline under each load, in alternating pairs, since a machine's speed drifts."""

import argparse
import asyncio
import statistics
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import psutil

from temporal_ops.adapters import postgres
from temporal_ops.core.loads import LOADS
from temporal_ops.flows import bench
from temporal_ops.flows.access import open_spec
from tests.benchmarks import stock
from tests.support.cluster import local_cluster

WRITTEN = """
SELECT pg_current_wal_lsn() - '0/0', pg_indexes_size('executions_visibility'),
       (SELECT count(*) FROM executions_visibility)
"""


def written(cluster):
    with postgres.connect(cluster.database, "visibility") as connection:
        return [float(value) for value in connection.execute(WRITTEN).fetchone()]


async def measure(cluster, load, arguments):
    before = written(cluster)
    async with open_spec(cluster.spec) as access:
        found = await bench.measure(
            access, load, seconds=arguments.seconds, warmup=arguments.warmup, callers=None, namespace=None
        )
    server = psutil.Process(cluster.pids()["server-1"])
    # Visibility writes trail the load. They belong to this side, and must not slow the other.
    deadline = time.monotonic() + 60
    while server.cpu_percent(0.5) > 20 and time.monotonic() < deadline:
        pass
    wal, indexes, workflows = (after - earlier for after, earlier in zip(written(cluster), before, strict=True))
    return {
        "workflows/s": found.workflows_per_second,
        "p50 ms": found.p50_ms,
        "p99 ms": found.p99_ms,
        **{f"{name} CPU ms": used for name, used in found.cpu_ms_per_workflow.items()},
        "WAL KB": wal / workflows / 1000,
        "index KB": indexes / workflows / 1000,
        "server MB": server.memory_info().rss / 1e6,
        "errors": sum(found.errors.values()),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=15)
    # A workflow task's timeouts fire after 10 s, and belong to its cost.
    parser.add_argument("--warmup", type=float, default=15)
    parser.add_argument("--load", action="append", choices=LOADS)
    arguments = parser.parse_args()
    with ExitStack() as stack:
        folders = [Path(stack.enter_context(tempfile.TemporaryDirectory())) for _ in range(2)]
        baseline = stack.enter_context(local_cluster(folders[0], **stock.SPEC))
        stock.StockTarget(baseline.spec).start()
        ours = stack.enter_context(local_cluster(folders[1], cluster={"shards": 512})).apply(dynamicConfig=None)
        for name in arguments.load or LOADS:
            pairs = [
                [asyncio.run(measure(side, LOADS[name], arguments)) for side in (baseline, ours)]
                for _ in range(arguments.pairs)
            ]
            print(f"\n{name}: medians of stock and ours, then ours / stock in each pair", flush=True)
            for figure in pairs[0][0]:
                medians = [statistics.median(pair[side][figure] for pair in pairs) for side in (0, 1)]
                ratios = " ".join(f"{tuned[figure] / plain[figure]:.2f}" for plain, tuned in pairs if plain[figure])
                print(f"  {figure:24} {medians[0]:9.1f} {medians[1]:9.1f}   {ratios}", flush=True)


if __name__ == "__main__":
    main()
