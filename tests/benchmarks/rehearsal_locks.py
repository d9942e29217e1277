"""How well a rehearsal foretells the lock on the visibility table: rehearse 1.29 to 1.30, then really upgrade."""

import argparse
import json
import os
import sys
import tempfile
from pathlib import Path

from temporal_ops.adapters import migration
from tests.support.cluster import local_cluster
from tests.upgrades.helpers import add_visibility_rows

TABLE = "executions_visibility"
TOLERATED_FACTOR = 2


def seconds_locked(cluster, *arguments):
    outcome = json.loads(cluster.run("upgrade", "--yes", "--soak", "1s", "--json", *arguments, timeout=7200).stdout)
    [hop] = [stage for stage in outcome["stages"] if stage["title"] == "1.29.1 -> 1.30.10"]
    [schema] = [result["seconds"] for result in hop["results"] if result["name"] == "schema"]
    locked = sum(lock["seconds"] for lock in hop["locks"] if lock["table"] == TABLE)
    print(f"{outcome['title']}: lock {locked:.1f} s, schema {schema:.1f} s, load {os.getloadavg()[1]:.1f}", flush=True)
    return locked


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    rows = parser.parse_args().rows
    with tempfile.TemporaryDirectory() as folder, local_cluster(Path(folder)) as cluster:
        cluster.apply(cluster={"version": "1.29.1"}, backup={"destination": "backups"})
        add_visibility_rows(cluster, rows, '{"BuildIds": ["unversioned"], "Keyword01": "gold"}')
        print(f"{TABLE}: {migration.table_sizes(cluster.database)[TABLE]}", flush=True)
        cluster.run("backup", "create", timeout=7200)
        cluster.edit(cluster={"version": "1.30.10"})
        ratio = seconds_locked(cluster, "--rehearse") / seconds_locked(cluster)
    print(f"rehearsed / real: {ratio:.2f}")
    sys.exit(not 1 / TOLERATED_FACTOR <= ratio <= TOLERATED_FACTOR)


if __name__ == "__main__":
    main()
