"""Taking backups when things go wrong, and by the clock."""

import shutil
from datetime import timedelta

import pytest

from temporal_ops.adapters import command
from temporal_ops.adapters.backup import barman
from temporal_ops.adapters.backup.store import credentials
from temporal_ops.adapters.waiting import wait_until
from temporal_ops.core.backup.records import Manifest
from temporal_ops.core.backup.wal import SEGMENT_BYTES
from temporal_ops.flows import backup
from tests.backups.support import (
    PATIENCE,
    archive_now,
    first_backup,
    killed_afterwards,
    lose_machine,
    query,
    small_disk,
    start_batch,
    workflow_ids,
)

BARMAN_SESSIONS = "SELECT pid FROM pg_stat_activity WHERE application_name = 'barman_cloud_backup'"


def listed(cluster):
    return [entry["id"] for entry in cluster.json("backup", "list")["backups"]]


def test_a_store_that_cannot_be_used_is_refused_before_anything_is_made(cluster, s3):
    cluster.edit(backup={**s3.settings, "destination": "s3://mistyped/test"})
    assert "has no bucket mistyped" in cluster.run("apply", expect=2).stderr
    assert not cluster.folder.exists()


@pytest.mark.slow
def test_a_killed_backup_is_never_listed_and_old_ones_are_pruned(cluster, s3):
    cluster.apply(backup=s3.settings)
    first = first_backup(cluster)
    bases = s3.files / first.archive / "base"
    with killed_afterwards(cluster, "backup", "create"):
        wait_until(lambda: len(list(bases.iterdir())) == 2, "the upload to begin", PATIENCE)
    wait_until(lambda: not query(cluster, BARMAN_SESSIONS), "barman to end with its caller", PATIENCE)
    assert listed(cluster) == [first.id]

    cluster.apply(backup={"keep": "0.001s"})
    last = cluster.json("backup", "create")["id"]
    assert listed(cluster) == [last]
    assert {file.parent.name for file in bases.glob("*/*")} == {last}
    assert s3.segments()[0].stem == backup.latest(cluster.spec).wal.first
    cluster.run("backup", "verify", "--quick")


@pytest.mark.slow
async def test_nothing_is_lost_while_the_store_is_down(cluster, s3, tmp_path):
    cluster.env["AWS_MAX_ATTEMPTS"] = "1"
    cluster.apply(backup=s3.settings)
    first_backup(cluster)
    s3.stop()
    names = await start_batch(cluster, "outage")
    for _ in range(3):
        query(cluster, "SELECT pg_logical_emit_message(true, 'test', ''), pg_switch_wal()")
    wait_until(lambda: query(cluster, "SELECT 1 FROM pg_stat_archiver WHERE failed_count > 0"), "a failure", PATIENCE)
    assert "cannot reach the backup store" in cluster.run("backup", "create", expect=1).stderr
    s3.start()
    archive_now(cluster)
    lose_machine(cluster)
    segments = s3.segments()
    assert segments == sorted(segments, key=lambda file: file.stat().st_mtime_ns)
    for file in segments:
        # Those that waited were not written by barman, which must read them all the same.
        source = ["--endpoint-url", s3.settings["endpoint"], s3.settings["destination"], file.parts[-4], file.stem]
        program = barman.PROGRAM.path("barman-cloud-wal-restore")
        command.run([program, *source, tmp_path / file.stem], env=credentials(cluster.spec.backup))
        assert (tmp_path / file.stem).stat().st_size == SEGMENT_BYTES
    cluster.run("restore", "--yes")
    assert workflow_ids(cluster.database) == names


@pytest.mark.slow
def test_a_full_store_fails_the_backup_and_keeps_the_last(cluster, tmp_path):
    with small_disk(tmp_path / "disk", "30m") as disk:
        cluster.apply(backup={"destination": str(disk)})
        first = first_backup(cluster)
        (disk / "filler").write_bytes(bytes(shutil.disk_usage(disk).free - 1_000_000))
        assert "full" in cluster.run("backup", "create", expect=1).stderr
        assert listed(cluster) == [first.id]
        (disk / "filler").unlink()
        cluster.run("backup", "verify", "--quick")
        cluster.run("down")


@pytest.mark.slow
def test_a_new_database_never_passes_for_a_backup_of_another(cluster, s3):
    first_backup(cluster.apply(backup=s3.settings))
    cluster.run("down", "--delete-data", "--yes")
    before = listed(cluster)
    cluster.apply(backup=None).apply(backup=s3.settings)
    assert "holds backups of other data" in cluster.run("backup", "create", expect=2).stderr
    assert listed(cluster) == before


@pytest.mark.slow
def test_the_scheduler_makes_up_for_a_missed_backup_and_verifies(cluster, s3):
    cluster.apply(backup={**s3.settings, "schedule": "0 2 * * *", "verifySchedule": "* * * * *"})
    first = first_backup(cluster)
    record = s3.files / "catalog" / f"{first.id}.json"
    aged = Manifest.model_validate_json(record.read_bytes())
    record.write_text(aged.model_copy(update={"started": aged.started - timedelta(days=2)}).model_dump_json())
    s3.reread()
    wait_until(lambda: backup.latest(cluster.spec).id != first.id, "the missed backup", PATIENCE)
    wait_until(lambda: list(s3.files.glob("verifications/*")), "a verification", 2 * PATIENCE)
    assert "verified" in [entry["state"] for entry in cluster.json("backup", "list")["backups"]]
