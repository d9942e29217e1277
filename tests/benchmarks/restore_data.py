"""Fills a cluster's database to a size, with either of the two shapes that Temporal's data takes."""

import asyncio
import os
import secrets
from datetime import timedelta

from temporalio import activity, workflow
from temporalio.client import Client
from temporalio.runtime import Runtime, TelemetryConfig
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from temporal_ops.adapters import postgres
from temporal_ops.adapters.backup import census

WORKFLOWS, AT_ONCE = 1000, 20
# The columns in which a copied row differs from its original.
RENAMED = {"workflow_id": "{0} || '-' || copy", "run_id": "md5({0} || copy)::uuid::text"}
REKEYED = "decode(md5({0} || int4send(copy)), 'hex')"
COPIED = {
    "main": {
        "executions": {"workflow_id": RENAMED["workflow_id"], "run_id": REKEYED},
        "current_executions": {"workflow_id": RENAMED["workflow_id"], "run_id": REKEYED},
        "history_tree": {"tree_id": REKEYED, "branch_id": REKEYED},
        "history_node": {"tree_id": REKEYED, "branch_id": REKEYED},
    },
    "visibility": {"executions_visibility": RENAMED},
}
COLUMNS = "SELECT column_name FROM information_schema.columns WHERE table_name = %s AND is_generated = 'NEVER'"


@activity.defn
async def carry(payload):
    return payload


@workflow.defn
class Carry:
    @workflow.run
    async def run(self, payload, activities: int):
        for _ in range(activities):
            payload = await workflow.execute_activity(carry, payload, start_to_close_timeout=timedelta(minutes=1))
        return payload


async def run_workflows(cluster, payload, activities):
    # The SDK would warn of each large payload.
    quiet = Runtime(telemetry=TelemetryConfig(logging=None))
    client, remaining = await Client.connect(cluster.address, runtime=quiet), iter(range(WORKFLOWS))

    async def run_some():
        for _ in remaining:
            arguments = [payload(), activities]
            await client.execute_workflow(Carry.run, args=arguments, id=secrets.token_hex(), task_queue="fill")

    runner = UnsandboxedWorkflowRunner()
    async with Worker(client, task_queue="fill", workflows=[Carry], activities=[carry], workflow_runner=runner):
        await asyncio.gather(*(run_some() for _ in range(AT_ONCE)))


def blobs(cluster, size):
    """Few rows: workflows whose payloads are random bytes, as a codec leaves them, and as large as it takes."""
    # As the workflow's input and result, and its activity's.
    payload_bytes = max(2, (size - census.database_bytes(cluster.database)) // WORKFLOWS // 4)
    asyncio.run(run_workflows(cluster, lambda: os.urandom(payload_bytes), activities=1))


def orders(cluster, size):
    """Many rows: workflows of three activities with 400 bytes of JSON, whose rows are then copied under new ids."""

    def order():
        items = [{"sku": secrets.token_hex(6), "quantity": 1 + secrets.randbelow(9)} for _ in range(8)]
        return {"order": secrets.token_hex(), "items": items}

    asyncio.run(run_workflows(cluster, order, activities=3))
    with postgres.connect(cluster.database) as main, postgres.connect(cluster.database, "visibility") as visibility:
        copies = [
            (connection, copying(connection, table, changed))
            for store, connection in (("main", main), ("visibility", visibility))
            for table, changed in COPIED[store].items()
        ]
        while census.database_bytes(cluster.database) < size:
            copy = secrets.randbelow(2**31)
            for connection, statement in copies:
                connection.execute(statement, [copy])


def copying(connection, table, changed):
    """A statement that adds one more copy of the rows that the table holds now."""
    names = [name for (name,) in connection.execute(COLUMNS, [table])]
    connection.execute(f"CREATE TEMPORARY TABLE first_{table} AS TABLE {table}")
    values = ", ".join(changed.get(name, "{0}").format(name) for name in names)
    return f"INSERT INTO {table} ({', '.join(names)}) SELECT {values} FROM first_{table}, (SELECT %s::int) AS c(copy)"


SHAPES = {"orders": orders, "blobs": blobs}
