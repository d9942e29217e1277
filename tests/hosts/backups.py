"""An S3 server for the rig's hosts, and a restore to check on any layout."""

import asyncio
from datetime import UTC, datetime

from temporalio.service import RPCError, RPCStatusCode

from temporal_ops.adapters.backup.store import RCLONE
from temporal_ops.targets.hosts.programs import controller_barman
from tests.backups.s3 import KEYS
from tests.rigs.systemd import CONTROLLER
from tests.support.ledger import Echo, echo_worker

ADDRESS = f"{CONTROLLER}:9000"
QUEUE = "batches"


def with_store(cluster):
    """Start the server in the cluster's box, and name it in the spec."""
    controller_barman().archive()
    store = cluster.box.folder / "s3"
    (store / "backups").mkdir(parents=True, exist_ok=True)
    login = {"RCLONE_AUTH_KEY": '"{TEST_S3_ID},{TEST_S3_SECRET}"'.format(**KEYS)}
    cluster.box.spawn("s3", RCLONE.path("rclone"), "serve", "s3", store, "--addr", ADDRESS, env=login)
    cluster.env |= {**KEYS, "AWS_EC2_METADATA_DISABLED": "true"}
    return cluster.edit(
        target={"hosts": {"environment": {"AWS_EC2_METADATA_DISABLED": {"env": "AWS_EC2_METADATA_DISABLED"}}}},
        backup={
            "destination": "s3://backups/shop",
            "endpoint": f"http://{ADDRESS}",
            "accessKey": {"env": "TEST_S3_ID"},
            "secretKey": {"env": "TEST_S3_SECRET"},
        },
    )


async def start_batch(cluster, label):
    """With no worker, so they stay open."""
    client = await cluster.client()
    names = [f"{label}-{number}" for number in range(5)]
    for name in names:
        await client.start_workflow(Echo.run, name, id=name, task_queue=QUEUE)
    return names


async def started(cluster, names):
    client = await cluster.client()

    async def exists(name):
        try:
            return bool(await client.get_workflow_handle(name).describe())
        except RPCError as error:
            if error.status != RPCStatusCode.NOT_FOUND:
                raise
            return False

    return [name for name in names if await exists(name)]


async def finish(cluster, names):
    client = await cluster.client()
    async with asyncio.timeout(600), echo_worker(client, QUEUE):
        for name in names:
            assert await client.get_workflow_handle(name).result() == name


async def restore_between_two_batches(cluster):
    cluster.run("backup", "create")
    first = await start_batch(cluster, "first")
    await asyncio.sleep(1)
    between = datetime.now(UTC)
    await asyncio.sleep(1)
    second = await start_batch(cluster, "second")
    # Returns only once the WAL so far is in the store.
    cluster.run("backup", "create")
    cluster.run("restore", "--yes", "--time", between.isoformat())
    assert await started(cluster, first + second) == first
    await finish(cluster, first)
