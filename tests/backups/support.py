import asyncio
import os
import signal
import subprocess
from contextlib import contextmanager, suppress
from datetime import UTC, datetime

from temporal_ops.adapters import postgres
from temporal_ops.adapters.waiting import wait_until
from temporal_ops.core.backup.records import Identity, Manifest, WalRange
from temporal_ops.core.backup.wal import segment_name
from temporal_ops.flows import backup
from temporal_ops.targets.local import database
from tests.rigs.box import unavailable
from tests.support.cluster import COMMAND
from tests.support.ledger import Echo, echo_worker

QUEUE = "batches"
PATIENCE = 300


def manifest(finished, first=1, last=1, archive="a", **changes):
    """For tests of decisions. `finished` is a time, or a day of January 2027."""
    if isinstance(finished, int):
        finished = datetime(2027, 1, finished, tzinfo=UTC)
    fields = {
        "id": f"{finished:%Y%m%dT%H%M%S}",
        "archive": archive,
        "started": finished,
        "finished": finished,
        "version": "1.32.4",
        "postgres_major": 18,
        "identity": Identity(cluster_id="c", cluster_name="active", shards=512, schemas={"main": "1.19"}),
        "rows": {},
        "database_bytes": 1,
        "files": [],
        "wal": WalRange(first=segment_name(1, first), last=segment_name(1, last)),
    }
    return Manifest(**fields | changes)


def query(cluster, statement, store="main"):
    """As the superuser."""
    with postgres.connect(database.login(cluster.target.folder, cluster.port + 2, "postgres"), store) as connection:
        cursor = connection.execute(statement)
        return [row[0] for row in cursor] if cursor.description else []


def workflow_ids(login, prefix="batch"):
    with postgres.connect(login) as connection:
        rows = connection.execute("SELECT workflow_id FROM executions WHERE starts_with(workflow_id, %s)", [prefix])
        return {name for (name,) in rows}


def first_backup(cluster):
    """The one that the scheduler takes by itself."""
    wait_until(lambda: backup.latest(cluster.spec), "the first backup", PATIENCE)
    return backup.latest(cluster.spec)


def archive_now(cluster):
    [segment] = query(cluster, "SELECT pg_walfile_name(pg_switch_wal() - 1)")
    archived = f"SELECT 1 FROM pg_stat_archiver WHERE last_archived_wal >= '{segment}'"
    wait_until(lambda: query(cluster, archived), f"{segment} to be archived", PATIENCE)


async def start_batch(cluster, name, size=5):
    """With no worker, so they stay open."""
    client = await cluster.client()
    names = {f"batch-{name}-{number}" for number in range(size)}
    await asyncio.gather(*(client.start_workflow(Echo.run, each, id=each, task_queue=QUEUE) for each in names))
    return names


async def finish(cluster, names):
    client = await cluster.client()
    async with asyncio.timeout(PATIENCE), echo_worker(client, QUEUE):
        for name in names:
            assert await client.get_workflow_handle(name).result() == name


def lose_machine(cluster):
    """Nothing gets to say a last word, and the whole cluster folder is gone."""
    target, pids = cluster.target, cluster.pids()
    for name in sorted(pids, key=lambda name: name != "supervisor"):
        with suppress(ProcessLookupError):
            os.kill(pids[name], signal.SIGQUIT if name == "postgres" else signal.SIGKILL)
    target.supervisor.shut_down()
    target.folder.delete()


@contextmanager
def killed_afterwards(cluster, *arguments):
    process = subprocess.Popen([COMMAND, *arguments, "-f", cluster.file], stderr=subprocess.DEVNULL)
    try:
        yield
        assert process.poll() is None, "the command ended before it could be killed"
    finally:
        process.kill()
        process.wait()


@contextmanager
def small_disk(folder, size):
    folder.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={size}", "tmpfs", folder], capture_output=True).returncode:
        unavailable("mounting a small disk needs root")
    try:
        yield folder
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)
