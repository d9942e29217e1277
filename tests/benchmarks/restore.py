"""From a lost machine to serving: `temporal-ops restore` against pg_restore of a pg_dump, both from one S3 store."""

import argparse
import asyncio
import os
import subprocess
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path

import boto3
import psutil
from botocore.config import Config

from temporal_ops.adapters import command, conda
from temporal_ops.adapters.backup import census
from temporal_ops.core import steps
from temporal_ops.core.dynamic_config import wanted_config
from temporal_ops.errors import Unreachable
from temporal_ops.flows import backup
from temporal_ops.targets.local import servers
from temporal_ops.targets.local.ports import accepts
from temporal_ops.targets.local.target import LocalTarget
from tests.backups.s3 import KEYS, s3_server
from tests.backups.support import lose_machine
from tests.benchmarks.restore_data import SHAPES
from tests.support.cluster import COMMAND, local_cluster

BUCKET, DATABASES = "backups", ("temporal", "temporal_visibility")


def timed(work):
    os.sync()
    began = time.monotonic()
    work()
    return time.monotonic() - began


def postgres_program(cluster, name, *arguments):
    login = cluster.database
    libpq = {"PGHOST": login.host, "PGPORT": str(login.port), "PGUSER": login.user, "PGPASSWORD": login.password}
    command.run([conda.POSTGRES.path(name), *arguments], env=libpq)


def dump(cluster, store, folder):
    """One custom-format dump of each database."""
    for name in DATABASES:
        postgres_program(cluster, "pg_dump", "-Fc", "-f", folder / name, name)
        store.upload_file(folder / name, BUCKET, name)
        (folder / name).unlink()


def load_dump(cluster, store, folder):
    """A new PostgreSQL with our settings, pg_restore with its own default of one job, and then the server."""

    class FromDump(LocalTarget):
        def _start_database(self):
            super()._start_database()
            for name in DATABASES:
                store.download_file(BUCKET, name, folder / name)
                postgres_program(cluster, "pg_restore", "-d", name, folder / name)

    FromDump(cluster.spec).perform(steps.Converge("", wanted_config(cluster.spec)))


def restore(cluster):
    """The seconds from launching the command until a real call is served, and the command's peak memory."""
    ports, memory = cluster.target.server_ports[0], 0

    def serves():
        with suppress(Unreachable):
            return accepts(ports.frontend.grpc) and asyncio.run(servers.serves(ports, with_shards=False))

    os.sync()
    began = time.monotonic()
    process = psutil.Popen([COMMAND, "restore", "--yes", "-f", cluster.file], stdout=subprocess.DEVNULL)
    while not serves():
        assert process.poll() is None, "the restore failed"
        memory = max(memory, process.memory_info().rss)
        time.sleep(0.02)
    seconds = time.monotonic() - began
    assert process.wait() == 0
    return seconds, memory


def compare(shape, megabytes, runs, folder):
    with s3_server(folder / "bucket") as s3, local_cluster(folder, cluster={"shards": 512}) as cluster:
        SHAPES[shape](cluster.apply(), megabytes * 1_000_000)
        size, count = census.database_bytes(cluster.database), census.rows(cluster.database)["executions"]
        session = boto3.Session(KEYS["TEST_S3_ID"], KEYS["TEST_S3_SECRET"])
        plain = Config(request_checksum_calculation="when_required")
        with closing(session.client("s3", endpoint_url=s3.settings["endpoint"], config=plain)) as store:
            dump_seconds = timed(lambda: dump(cluster, store, folder))
            # After the dump, whose first reading of each page writes WAL that a restore would have to replay.
            taken = asyncio.run(backup.create(cluster.apply(backup=s3.settings).spec, if_due=True))
            for _ in range(runs):
                lose_machine(cluster)
                seconds, memory = restore(cluster.edit(backup=s3.settings))
                assert census.rows(cluster.database)["executions"] >= count
                lose_machine(cluster.edit(backup=None))
                their_seconds = timed(lambda: load_dump(cluster, store, folder))
                assert census.rows(cluster.database)["executions"] >= count
                print(
                    f"| {shape} | {size / 1e6:,.0f} MB | {count:,} | {taken.seconds:.1f} s | {dump_seconds:.1f} s "
                    f"| {seconds:.1f} s | {their_seconds:.1f} s | {their_seconds / seconds:.1f} "
                    f"| {memory / 1e6:.0f} MB |",
                    flush=True,
                )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, nargs="+", default=[100, 2200])
    parser.add_argument("--shape", nargs="+", choices=SHAPES, default=SHAPES)
    parser.add_argument("--runs", type=int, default=2)
    arguments = parser.parse_args()
    os.environ.update(KEYS, AWS_EC2_METADATA_DISABLED="true")
    print("| Shape | Data | Workflows | Backup | pg_dump | Restore | pg_restore | Ratio | Peak memory |")
    print("| --- " * 9 + "|")
    for shape in arguments.shape:
        for megabytes in arguments.megabytes:
            with tempfile.TemporaryDirectory(prefix="restore-benchmark-") as folder:
                compare(shape, megabytes, arguments.runs, Path(folder))


if __name__ == "__main__":
    main()
