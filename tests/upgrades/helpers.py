"""What the upgrade tests and benchmarks do to a local cluster."""

import os
import signal
import subprocess
from contextlib import contextmanager, suppress

from temporalio.api.workflowservice.v1 import GetSystemInfoRequest

from temporal_ops.adapters import postgres, server
from temporal_ops.adapters.stored_cluster import read_stored
from tests.support.cluster import COMMAND

QUICKLY = ("upgrade", "--yes", "--soak", "1s")


def results(outcome, stage):
    """The status of each step of one stage in `upgrade --json`."""
    [found] = [each for each in outcome["stages"] if each["title"] == stage]
    return {result["name"]: result["status"] for result in found["results"]}


def failures(outcome):
    return {
        result["name"]: result["detail"]
        for stage in outcome["stages"]
        for result in stage["results"]
        if result["status"] == "failed"
    }


async def assert_runs(cluster, version):
    """By the word of the processes, of the frontend and of the database."""
    running = [name for name in cluster.pids() if name.startswith("server-")]
    assert len(running) == cluster.spec.target.local.instances
    for name in running:
        assert version in cluster.target.supervisor.launched(name)["argv"][0]
    client = await cluster.client()
    assert (await client.workflow_service.get_system_info(GetSystemInfoRequest())).server_version == version
    assert read_stored(cluster.database).version == version


def own_binaries(folder, *versions):
    """The `server` setting for a folder of real releases, in which a test can swap one program."""
    for version in versions:
        (folder / version).mkdir(parents=True)
        for program in (server.SERVER, server.SCHEMA_TOOL):
            (folder / version / program).symlink_to(server.server_folder(version) / program)
    return {"source": "folder", "folder": str(folder)}


def add_visibility_rows(cluster, count, attributes="{}"):
    """Closed workflows of the default namespace, as months of retention leave them."""
    with postgres.connect(cluster.database) as main:
        [(namespace,)] = main.execute("SELECT encode(id, 'hex')::uuid::text FROM namespaces WHERE name = 'default'")
    with postgres.connect(cluster.database, "visibility") as connection:
        connection.execute(
            """
            INSERT INTO executions_visibility (
                namespace_id, run_id, workflow_id, root_workflow_id, root_run_id, workflow_type_name, task_queue,
                start_time, execution_time, close_time, status, history_length, encoding, search_attributes)
            SELECT %s, run, 'order-' || n, 'order-' || n, run, 'Order' || n %% 20, 'orders',
                began, began, began + interval '5 seconds', 2, 11, 'Proto3', %s::jsonb
            FROM (SELECT n, gen_random_uuid()::text AS run, now() - n * interval '1 second' AS began
                  FROM generate_series(1, %s) AS n) AS numbered
            """,
            [namespace, attributes, count],
        )
        connection.execute("ANALYZE executions_visibility")


@contextmanager
def upgrade_killed_at(cluster, announcement):
    """Start an upgrade, and run the body once it announces a step. Then kill it, with everything that it started."""
    process = subprocess.Popen(
        [COMMAND, *QUICKLY, "-f", cluster.file],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    )
    with process:
        try:
            said = []
            for line in process.stdout:
                said.append(line)
                if line.startswith(announcement):
                    break
            else:
                raise AssertionError(f"the upgrade ended before {announcement!r}:\n{''.join(said)}")
            yield said
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
