"""Each test damages its own copy of one real store, and has a machine whose data must survive the attempt."""

import asyncio
import json
import os
import shutil
from datetime import UTC, datetime

import pytest
import zstandard

from temporal_ops.adapters.waiting import wait_until
from temporal_ops.core.backup.records import Manifest
from tests.backups.s3 import s3_server
from tests.backups.support import (
    PATIENCE,
    archive_now,
    first_backup,
    killed_afterwards,
    small_disk,
    start_batch,
    workflow_ids,
)
from tests.support.cluster import local_cluster


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """A stopped cluster's folder, and a store with one backup and some WAL after it."""
    folder = tmp_path_factory.mktemp("original")
    with s3_server(folder / "bucket") as s3, local_cluster(folder, backup=s3.settings) as cluster:
        first_backup(cluster.apply())
        for name in ("first", "second"):
            asyncio.run(start_batch(cluster, name))
            archive_now(cluster)
        cluster.run("down")
        yield cluster.folder, s3.files


@pytest.fixture
def machine(cluster, s3, original):
    folder, store = original
    shutil.copytree(store, s3.files)
    shutil.copytree(folder, cluster.folder, ignore=lambda at, _: ["postgres"] if at == str(folder) else [])
    (cluster.folder / "postgres").mkdir()
    (cluster.folder / "postgres" / "PG_VERSION").write_text("the data that must not be lost")
    return cluster.edit(backup=s3.settings)


def the_backup(s3):
    [record] = (s3.files / "catalog").iterdir()
    return Manifest.model_validate_json(record.read_bytes())


def later_segments(s3):
    return [file for file in s3.segments() if file.stem > the_backup(s3).wal.last]


def flipped(content, at):
    return content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :]


def restore_fails(machine, *arguments, expect=1):
    error = machine.run("restore", "--yes", *arguments, expect=expect).stderr
    assert [folder.name for folder in machine.folder.glob("postgres*")] == ["postgres"]
    assert (machine.folder / "postgres" / "PG_VERSION").read_text() == "the data that must not be lost"
    return error


def state(machine):
    [entry] = machine.json("backup", "list", expect=1)["backups"]
    return entry["state"]


def test_a_truncated_backup(machine, s3):
    [file] = the_backup(s3).files
    os.truncate(s3.files / file.key, file.size // 2)
    assert "truncated or corrupt" in restore_fails(machine)
    assert state(machine) == "damaged"


def test_one_changed_bit_in_a_backup(machine, s3):
    [file] = the_backup(s3).files
    (s3.files / file.key).write_bytes(flipped((s3.files / file.key).read_bytes(), file.size // 2))
    assert "truncated or corrupt" in restore_fails(machine)
    assert "NOT good" in machine.run("backup", "verify", expect=1).stdout
    assert state(machine) == "failed"


def test_a_gap_in_the_wal(machine, s3):
    gone = later_segments(s3)[0]
    gone.unlink()
    assert f"{gone.stem} is missing" in restore_fails(machine)
    assert gone.stem in machine.run("backup", "list", expect=1).stdout


@pytest.mark.slow
def test_the_backups_own_wal_is_missing(machine, s3):
    next(file for file in s3.segments() if file.stem == the_backup(s3).wal.last).unlink()
    assert "is missing" in restore_fails(machine, "--backup", the_backup(s3).id)
    assert state(machine) == "damaged"


def test_one_changed_bit_in_the_wal(machine, s3):
    """PostgreSQL alone would stop there and call the recovery complete."""
    file = later_segments(s3)[0]
    with zstandard.open(file) as packed:
        content = packed.read()
    file.write_bytes(zstandard.compress(flipped(content, 60)))
    assert f"{file.stem} is corrupt" in restore_fails(machine)


@pytest.mark.slow
def test_a_truncated_wal_file_bars_only_what_follows_it(machine, s3):
    file = later_segments(s3)[0]
    os.truncate(file, file.stat().st_size // 2)
    assert "truncated or corrupt" in restore_fails(machine)
    machine.run("restore", "--backup", the_backup(s3).id, "--yes")
    assert workflow_ids(machine.database) == set()


@pytest.mark.slow
def test_a_time_after_the_archives_end(machine, s3):
    assert "the archive ends before that time" in restore_fails(
        machine, "--time", datetime.now(UTC).isoformat(), expect=2
    )


def test_wrong_credentials_and_an_unreachable_store(machine, s3):
    machine.env["TEST_S3_SECRET"] = "not-the-secret"
    error = restore_fails(machine)
    assert "refused the credentials" in error
    assert "not-the-secret" not in error
    s3.stop()
    machine.env = {"AWS_MAX_ATTEMPTS": "1"}
    assert "cannot reach the backup store" in restore_fails(machine)


@pytest.mark.slow
def test_a_record_that_is_damaged_or_too_new(machine, s3):
    [record] = (s3.files / "catalog").iterdir()
    record.with_name("20990101T000000.json").write_text('{"format": 1, "id"')
    listed = machine.run("backup", "list", "--json")
    assert "20990101T000000.json is damaged" in listed.stderr
    assert [entry["id"] for entry in json.loads(listed.stdout)["backups"]] == [record.stem]
    record.write_text(json.dumps({**json.loads(record.read_text()), "format": 2}))
    s3.reread()
    assert "newer temporal-ops" in restore_fails(machine, expect=2)


@pytest.mark.slow
def test_a_full_disk(machine, tmp_path):
    with small_disk(tmp_path / "small", "210m") as small:
        machine.edit(target={"local": {"dir": str(small / "cluster")}})
        assert "too full" in machine.run("restore", "--yes", expect=2).stderr
        assert list(small.iterdir()) == []


@pytest.mark.slow
def test_a_killed_restore_replaces_nothing_and_can_be_run_again(machine):
    recovering = machine.folder / "postgres.restoring" / "postmaster.pid"
    with killed_afterwards(machine, "restore", "--yes"):
        wait_until(recovering.exists, "the replay to begin", PATIENCE)
    assert (machine.folder / "postgres" / "PG_VERSION").read_text() == "the data that must not be lost"
    wait_until(lambda: not recovering.exists(), "the abandoned PostgreSQL to stop by itself", PATIENCE)
    shutil.rmtree(machine.folder / "postgres")
    assert "restore a backup" in machine.run("apply", expect=2).stderr
    machine.run("restore", "--yes")
    assert len(workflow_ids(machine.database)) == 10
