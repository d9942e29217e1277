"""What a sweep costs: `compare` against describing 1,000 queues one by one, `scale` up to a million waiting tasks.

One queue is filled by a real workflow, and its rows are then copied under other names while the server is stopped.
"""

import argparse
import asyncio
import statistics
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import farmhash
import psutil
import requests

from temporal_ops.adapters import postgres
from temporal_ops.core.dynamic_config import READ_PARTITIONS, UPSTREAM_PARTITIONS, WRITE_PARTITIONS
from temporal_ops.monitoring import metrics
from tests.oncall.programs import running, scrape
from tests.oncall.work import Batch, enqueue, eventually, server_count
from tests.support.cluster import COMMAND, local_cluster

MODEL = "queue-00000"
DESCRIBE_SECONDS = 30
_CURRENT = "shard_id, namespace_id, workflow_id, run_id, create_request_id, state, status, last_write_version"


def name(number):
    return f"queue-{number:05}"


def swap(column, old, new):
    """Every replacement is as long as what it replaces, so a protobuf message stays valid."""
    return f"overlay({column} PLACING convert_to({new}, 'UTF8') FROM position(convert_to({old}, 'UTF8') IN {column}))"


def copy_queue(connection, workflow, numbers):
    connection.execute("CREATE TEMP TABLE copies (name text, old_id bytea, new_id bytea, hash bigint)")
    ids = [raw for (raw,) in connection.execute("SELECT task_queue_id FROM task_queues") if MODEL.encode() in raw]
    with connection.cursor().copy("COPY copies FROM STDIN") as rows:
        for number in numbers:
            for old in ids:
                new = old.replace(MODEL.encode(), name(number).encode())
                rows.write_row((name(number), old, new, farmhash.Fingerprint32(new)))
    renamed = swap("data", f"'{MODEL}'", "name")
    task = swap(swap("data", f"'{workflow.id}'", "md5(name)"), f"'{workflow.result_run_id}'", "md5(name)::uuid::text")
    queue_key, run_key = "hash, new_id", "shard_id, namespace_id, md5(name), decode(md5(name), 'hex')"
    of_queue = "JOIN copies ON old_id = task_queue_id"
    of_run = f"CROSS JOIN (SELECT DISTINCT name FROM copies) names WHERE workflow_id = '{workflow.id}'"
    for table, columns, source in (
        ("task_queues", f"{queue_key}, range_id, {renamed}, data_encoding", of_queue),
        ("task_queues_v2", f"{queue_key}, range_id, {renamed}, data_encoding", of_queue),
        ("tasks", f"{queue_key}, task_id, {task}, data_encoding", of_queue),
        ("activity_info_maps", f"{run_key}, schedule_id, {renamed}, data_encoding", of_run),
        ("executions", f"{run_key}, next_event_id, 0, data, data_encoding, state, state_encoding", of_run),
        ("current_executions", f"{run_key}, create_request_id, state, status, 0", of_run),
    ):
        # Migrations have left this table's columns in another order than its schema file's.
        into = f"{table} ({_CURRENT})" if table == "current_executions" else table
        connection.execute(f"INSERT INTO {into} SELECT {columns} FROM {table} {source}")
    connection.execute("DROP TABLE copies; ANALYZE")


@contextmanager
def filled_cluster(queues, tasks):
    """A cluster whose server has just started, and has loaded none of the queues."""
    partitions = {key: [{"value": UPSTREAM_PARTITIONS}] for key in (READ_PARTITIONS, WRITE_PARTITIONS)}
    # Describing loads every partition. At its memory limit the server would slow down, and flatter the sweep.
    spec = {"dynamicConfig": partitions, "target": {"local": {"memory": "16Gi"}}}
    with tempfile.TemporaryDirectory() as folder, local_cluster(Path(folder), **spec) as cluster:

        async def fill():
            return await enqueue(await cluster.apply().client(), Batch(MODEL, tasks, "tenant"))

        [workflow], login = asyncio.run(fill()), cluster.database
        cluster.target.supervisor.stop("server-1")
        with postgres.connect(login) as connection:
            copy_queue(connection, workflow, range(1, queues))
        yield cluster.apply()


def megabytes(pid):
    return psutil.Process(pid).memory_info().rss / 1e6


def measure_exporter(cluster, queues, tasks, count):
    """Returns the median sweep's seconds, and in MB the exporter's size and the server's growth."""
    port, server = cluster.port + 40, cluster.pids()["server-1"]
    before, sweeps, scrapes = megabytes(server), {}, []
    arguments = ("exporter", "-f", cluster.file, "--listen", f"127.0.0.1:{port}")
    with running(cluster.file.with_name("exporter.log"), COMMAND, *arguments) as process:
        asyncio.run(eventually(lambda: scrape(port).find(metrics.BACKLOG), seconds=900))
        for _ in range(900):
            began = time.perf_counter()
            requests.get(f"http://127.0.0.1:{port}/metrics", timeout=60)
            scrapes.append(time.perf_counter() - began)
            seen = scrape(port)
            assert seen.total(metrics.BACKLOG) + seen.total(metrics.OMITTED_BACKLOG) == queues * tasks
            ended, took = (
                seen.total(each, source="temporal") for each in (metrics.SOURCE_READ, metrics.SOURCE_DURATION)
            )
            sweeps[ended] = took
            if len(sweeps) == count:
                break
            time.sleep(2)
        own, cpu = megabytes(process.pid), sum(psutil.Process(process.pid).cpu_times()[:2])
    sweep, growth = statistics.median(sweeps.values()), megabytes(server) - before
    print(
        f"{queues:,} queues, {queues * tasks:,} tasks: sweeps of {[round(each, 2) for each in sweeps.values()]} s; "
        f"exporter {cpu:.1f} s of CPU in all, {own:.0f} MB; server {growth:+.0f} MB; "
        f"scrape {1000 * statistics.median(scrapes):.0f} ms, at worst {1000 * max(scrapes):.0f} ms",
        flush=True,
    )
    return sweep, own, growth


def compare(queues, tasks, sweeps):
    async def describe_each(cluster):
        """How many it reached. The server slows down as it loads them, so a cut-off only understates the ratios."""
        client, deadline = await cluster.client(), time.monotonic() + DESCRIBE_SECONDS
        for number in range(queues):
            await server_count(client, name(number))
            if time.monotonic() > deadline:
                break
        return number + 1

    with filled_cluster(queues, tasks) as cluster:
        sweep, own, growth = measure_exporter(cluster, queues, tasks, sweeps)
        server = cluster.pids()["server-1"]
        before, began = megabytes(server), time.perf_counter()
        reached = asyncio.run(describe_each(cluster))
        took, loaded = time.perf_counter() - began, megabytes(server) - before
    print(f"described {reached:,} of {queues:,} one by one: {took:.1f} s, server {loaded:+.0f} MB")
    print(f"the sweep is {took / sweep:.1f} times faster (goal: 5)")
    print(
        f"it takes {growth / loaded:.1%} of that memory in the server (goal: under 10%), "
        f"and {(growth + own) / loaded:.1%} with the whole exporter process"
    )


def scale(queues, tasks, sweeps):
    seconds = []
    for size in (queues // 10, queues):
        with filled_cluster(size, tasks) as cluster:
            seconds.append(measure_exporter(cluster, size, tasks, sweeps)[0])
    print(f"ten times the queues and tasks take {seconds[1] / seconds[0]:.1f} times as long (goal: 10 at most)")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=["compare", "scale"], help="default: both")
    parser.add_argument("--queues", type=int, help="default: 1,000 to compare, and 10,000 as the larger size to scale")
    parser.add_argument("--tasks", type=int, help="in each queue; default: 10 to compare, 100 to scale")
    parser.add_argument("--sweeps", type=int, default=3)
    options = parser.parse_args()
    for part, queues, tasks in ((compare, 1000, 10), (scale, 10_000, 100)):
        if options.part in (None, part.__name__):
            part(options.queues or queues, options.tasks or tasks, options.sweeps)


if __name__ == "__main__":
    main()
