"""From restore to serving: `temporal-ops restore` from S3 on an empty machine, against pg_restore of a local dump.

All data is written by real workflows. Each size adds the same number of them, with payloads as large as it takes.
The payloads are random bytes, as an encrypting codec leaves them.
"""

import argparse
import asyncio
import json
import os
import secrets
import subprocess
import sys
import tempfile
import time
from datetime import timedelta
from pathlib import Path

import psutil
from temporalio import activity, workflow
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from temporal_ops.adapters import command, conda
from temporal_ops.adapters.backup import census
from temporal_ops.core import steps
from temporal_ops.core.dynamic_config import wanted_config
from temporal_ops.flows import backup
from tests.backups.s3 import KEYS, s3_server
from tests.backups.support import lose_machine, query
from tests.support.cluster import COMMAND, local_cluster

DATABASES = ("temporal", "temporal_visibility")
# As the workflow's input and result, and its activity's.
COPIES_OF_A_PAYLOAD = 4
AT_ONCE = 20


@activity.defn
async def carry(payload: bytes) -> bytes:
    return payload


@workflow.defn
class Carry:
    @workflow.run
    async def run(self, payload: bytes) -> bytes:
        return await workflow.execute_activity(carry, payload, start_to_close_timeout=timedelta(minutes=1))


async def fill(cluster, size, workflows):
    client = await cluster.client()
    payload_bytes = max(2, (size - census.database_bytes(cluster.database)) // workflows // COPIES_OF_A_PAYLOAD)
    remaining = iter(range(workflows))

    async def run_some():
        for _ in remaining:
            payload = os.urandom(payload_bytes)
            await client.execute_workflow(Carry.run, payload, id=secrets.token_hex(), task_queue="fill")

    runner = UnsandboxedWorkflowRunner()
    async with Worker(client, task_queue="fill", workflows=[Carry], activities=[carry], workflow_runner=runner):
        await asyncio.gather(*(run_some() for _ in range(AT_ONCE)))


def timed(work):
    began = time.monotonic()
    work()
    return time.monotonic() - began


def ours(cluster, settings):
    cluster.apply(backup=settings)
    taken = asyncio.run(backup.create(cluster.spec, if_due=True))
    lose_machine(cluster)
    process = psutil.Popen([COMMAND, "restore", "--yes", "--json", "-f", cluster.file], stdout=subprocess.PIPE)
    memory = 0
    while process.poll() is None:
        memory = max(memory, process.memory_info().rss)
        time.sleep(0.1)
    assert process.returncode == 0
    return taken.seconds, json.load(process.stdout)["seconds"], memory


def theirs(cluster, folder):
    """One custom-format dump of each database, and one job, into a PostgreSQL that is already running."""
    login, target = cluster.apply(backup=None).database, cluster.target
    libpq = {"PGHOST": login.host, "PGPORT": str(login.port), "PGUSER": login.user, "PGPASSWORD": login.password}

    def dump():
        for name in DATABASES:
            command.run([conda.POSTGRES.path("pg_dump"), "-Fc", "-f", folder / name, name], env=libpq)

    def restore():
        for name in DATABASES:
            command.run([conda.POSTGRES.path("pg_restore"), "-d", name, folder / name], env=libpq)
        target.perform(steps.Converge("", wanted_config(cluster.spec)))

    dump_seconds = timed(dump)
    target.supervisor.stop("server-1")
    for name in DATABASES:
        query(cluster, f"DROP DATABASE {name} WITH (FORCE)", "postgres")
        query(cluster, f"CREATE DATABASE {name} OWNER {login.user}", "postgres")
    return dump_seconds, timed(restore)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, nargs="+", default=[100, 2200])
    parser.add_argument("--workflows", type=int, default=1500, help="added for each size")
    arguments = parser.parse_args()
    os.environ.update(KEYS, AWS_EC2_METADATA_DISABLED="true")
    print("| Data | Workflows | Backup | pg_dump | Restore to serving | pg_restore to serving | Ratio | Peak memory |")
    print("| --- " * 8 + "|")
    with tempfile.TemporaryDirectory(prefix="restore-benchmark-") as scratch:
        folder = Path(scratch)
        with s3_server(folder / "bucket") as s3, local_cluster(folder) as cluster:
            cluster.apply()
            for megabytes in sorted(arguments.megabytes):
                began = time.monotonic()
                asyncio.run(fill(cluster, megabytes * 1_000_000, arguments.workflows))
                print(f"filled to {megabytes} MB in {time.monotonic() - began:.0f} s", file=sys.stderr)
                size, count = census.database_bytes(cluster.database), census.rows(cluster.database)["executions"]
                settings = {**s3.settings, "destination": f"s3://backups/{megabytes}"}
                backup_seconds, seconds, memory = ours(cluster, settings)
                dump_seconds, their_seconds = theirs(cluster, folder)
                assert census.rows(cluster.database)["executions"] >= count
                print(
                    f"| {size / 1e6:,.0f} MB | {count:,} | {backup_seconds:.1f} s | {dump_seconds:.1f} s "
                    f"| {seconds:.1f} s | {their_seconds:.1f} s | {their_seconds / seconds:.1f} "
                    f"| {memory / 1e6:.0f} MB |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
