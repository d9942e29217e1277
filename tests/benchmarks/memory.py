"""The server's memory under a load that goes on until its workflow cache has been full for a while."""

import argparse
import asyncio
import re
import sys
import tempfile
from pathlib import Path

from temporal_ops.core.defaults import CACHE_SIZE
from temporal_ops.core.dynamic_config import wanted_config
from temporal_ops.core.loads import LOADS
from temporal_ops.flows import bench
from temporal_ops.flows.access import open_spec
from tests.support.cluster import local_cluster

# Go's limit leaves out the program's own file, as far as it has been read.
PROGRAM_MEBIBYTES = 128


def peak_mebibytes(pid):
    return int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) // 1024


async def fill(cluster, workflows):
    finished, server = 0, cluster.pids()["server-1"]
    async with open_spec(cluster.spec) as access:
        while finished < workflows:
            found = await bench.measure(access, LOADS["short"], seconds=60, warmup=0, callers=None, namespace=None)
            finished += found.workflows
            rate = f"{found.workflows_per_second:.0f} a second, {sum(found.errors.values())} errors"
            print(f"{finished:7,} workflows, {rate}, peak {peak_mebibytes(server)} MiB", flush=True)
    return peak_mebibytes(server)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--memory", default="4Gi")
    spec = {"cluster": {"shards": 512}, "target": {"local": {"memory": parser.parse_args().memory}}}
    with tempfile.TemporaryDirectory() as folder, local_cluster(Path(folder), **spec) as cluster:
        limit, [cache] = cluster.apply().spec.target.local.go_mebibytes, wanted_config(cluster.spec)[CACHE_SIZE]
        print(f"Go memory limit {limit} MiB, cache of {cache['value']:,} workflows", flush=True)
        sys.exit(asyncio.run(fill(cluster, 1.5 * cache["value"])) > limit + PROGRAM_MEBIBYTES)


if __name__ == "__main__":
    main()
