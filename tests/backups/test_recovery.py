"""Restores of real clusters, from a real S3 server."""

import asyncio
import time
from contextlib import suppress
from datetime import UTC, datetime

import pytest
from temporalio.service import RPCError

from tests.backups.support import (
    PATIENCE,
    QUEUE,
    archive_now,
    finish,
    first_backup,
    lose_machine,
    query,
    start_batch,
    workflow_ids,
)
from tests.support.cluster import local_cluster
from tests.support.ledger import Echo, echo_worker


async def load_until_disaster(cluster, s3, disaster_is_due):
    """Returns when each workflow was acknowledged, those in archived WAL, and when the machine was lost."""
    client = await cluster.client()
    acknowledged, segments = {}, {}

    async def keep_starting():
        for number in range(5 * PATIENCE):
            name = f"batch-load-{number}"
            with suppress(RPCError):
                await client.start_workflow(Echo.run, name, id=name, task_queue=QUEUE)
                acknowledged[name] = time.monotonic()
            await asyncio.sleep(0.2)

    async with echo_worker(client, QUEUE):
        starter = asyncio.create_task(keep_starting())
        due = asyncio.create_task(disaster_is_due(acknowledged))
        while not due.done():
            known = set(acknowledged) - set(segments)
            [segment] = await asyncio.to_thread(query, cluster, "SELECT pg_walfile_name(pg_current_wal_lsn())")
            segments |= dict.fromkeys(known, segment)
            await asyncio.sleep(0.2)
        due.result()
        lost_at = time.monotonic()
        await asyncio.to_thread(lose_machine, cluster)
        starter.cancel()
    last_archived = s3.segments()[-1].stem
    return acknowledged, {name for name, segment in segments.items() if segment <= last_archived}, lost_at


async def test_a_lost_machine_comes_back_and_then_goes_back_to_a_time(cluster, s3):
    cluster.apply(backup=s3.settings)
    original = first_backup(cluster)

    async def after_some_wal(acknowledged):
        async with asyncio.timeout(PATIENCE):
            while len(acknowledged) < 15:
                await asyncio.sleep(0.2)
        await asyncio.to_thread(archive_now, cluster)

    _, archived, _ = await load_until_disaster(cluster, s3, after_some_wal)
    assert archived

    refusal = cluster.run("apply", expect=2).stderr
    assert "temporal-ops restore" in refusal
    assert "will run again" in cluster.run("restore", expect=2).stderr
    assert not (cluster.folder / "postgres").exists()

    old_archive = {file: file.stat().st_mtime_ns for file in s3.segments()}
    assert "will run again" in cluster.run("restore", "--yes").stdout
    survivors = workflow_ids(cluster.database)
    assert archived <= survivors
    await finish(cluster, survivors)
    assert first_backup(cluster).archive != original.archive
    assert {file: file.stat().st_mtime_ns for file in s3.segments() if original.archive in file.parts} == old_archive

    first = await start_batch(cluster, "first")
    between = datetime.now(UTC)
    await start_batch(cluster, "second")
    cluster.run("restore", "--time", between.isoformat(), "--yes")
    assert workflow_ids(cluster.database) == survivors | first
    await finish(cluster, first)

    [replaced] = cluster.folder.glob("postgres.replaced-*")
    assert (replaced / "PG_VERSION").exists()
    cluster.run("restore", "--discard-replaced", "--yes")
    assert not replaced.exists()
    assert cluster.json("plan")["steps"] == []


@pytest.mark.slow
async def test_by_default_at_most_a_minute_is_lost(cluster, s3):
    cluster.apply(backup=s3.settings)
    first_backup(cluster)

    async def just_before_the_third_segment(_):
        for _ in range(2):
            count = len(s3.segments())
            async with asyncio.timeout(PATIENCE):
                while len(s3.segments()) == count:
                    await asyncio.sleep(0.2)
        await asyncio.sleep(27)

    acknowledged, archived, lost_at = await load_until_disaster(cluster, s3, just_before_the_third_segment)
    cluster.run("restore", "--yes")
    survivors = workflow_ids(cluster.database)
    assert archived <= survivors
    loss = lost_at - min((when for name, when in acknowledged.items() if name not in survivors), default=lost_at)
    print(f"{len(survivors)} of {len(acknowledged)} workflows survived; the last {loss:.0f} s were lost")
    assert loss <= 60
    await finish(cluster, survivors)


@pytest.mark.slow
async def test_a_folder_serves_as_the_store_and_a_backup_is_a_point(cluster):
    cluster.apply(backup={"destination": "back ups/é"})
    first = await start_batch(cluster, "first")
    taken = cluster.json("backup", "create")["id"]
    second = await start_batch(cluster, "second")
    # In place, the last WAL is archived as the database stops, so the latest point loses nothing.
    cluster.run("restore", "--yes")
    assert workflow_ids(cluster.database) == first | second
    cluster.run("restore", "--backup", taken, "--yes")
    assert workflow_ids(cluster.database) == first
    await finish(cluster, first)


@pytest.mark.slow
async def test_a_restore_elsewhere_strands_no_task_and_never_passes_for_the_original(cluster, s3, tmp_path_factory):
    original = first_backup(
        cluster.apply(
            backup=s3.settings, namespaces=[{"name": "default", "queues": [{"name": QUEUE, "partitions": 4}]}]
        )
    )
    first = await start_batch(cluster, "first", 20)
    archive_now(cluster)
    with local_cluster(tmp_path_factory.mktemp("drill"), backup=s3.settings) as drill:
        assert "still runs elsewhere" in drill.run("restore", "--yes").stderr
        await finish(drill, first)
        assert "wait until the dropped partitions are empty" in drill.run("plan").stdout
    second = await start_batch(cluster, "second")
    archive_now(cluster)
    lose_machine(cluster)

    assert "two clusters have written" in cluster.run("backup", "list", expect=1).stdout
    assert f"backup {original.id} until" in cluster.run("restore", "--yes", expect=2).stderr
    cluster.run("restore", "--backup", original.id, "--replay", "--yes")
    assert workflow_ids(cluster.database) == first | second
    cluster.run("backup", "list")
