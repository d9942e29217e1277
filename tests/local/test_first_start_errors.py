"""A first `apply` that cannot work says why, once, and leaves nothing behind."""

import os
import socket
import subprocess

import pytest

from temporal_ops.adapters import server
from temporal_ops.spec.cluster import DEFAULT_VERSION


def assert_one_error(cluster, words, *, expect=2):
    errors = cluster.run("apply", expect=expect).stderr.split("error: ", 1)[1]
    assert words in errors
    assert expect != 2 or len(errors.splitlines()) == 1
    assert not cluster.folder.parent.exists()


@pytest.mark.parametrize("offset", [0, 2, 3, 13])
def test_a_taken_port(cluster, offset):
    with socket.create_server(("127.0.0.1", cluster.port + offset)):
        assert_one_error(cluster, f"port {cluster.port + offset}, which")


def test_a_missing_postgres(cluster, tmp_path):
    cluster.env["TEMPORAL_OPS_POSTGRES_BIN"] = str(tmp_path)
    assert_one_error(cluster, f"{tmp_path}/postgres is missing")


def test_a_missing_server(cluster, tmp_path):
    cluster.edit(target={"local": {"server": {"source": "folder", "folder": "."}}})
    assert_one_error(cluster, "temporal-server is missing")


def test_a_server_of_another_version(cluster):
    own = {"source": "folder", "folder": str(server.server_folder(DEFAULT_VERSION))}
    cluster.edit(target={"local": {"server": own}}, cluster={"version": "1.31.2"})
    assert_one_error(cluster, "but 1.31.2 is wanted")


def test_a_schema_tool_that_fails(cluster, tmp_path):
    (tmp_path / server.SERVER).symlink_to(server.server_folder(DEFAULT_VERSION) / server.SERVER)
    (tmp_path / server.SCHEMA_TOOL).symlink_to("/bin/false")
    cluster.edit(target={"local": {"server": {"source": "folder", "folder": "."}}})
    assert_one_error(cluster, "temporal-sql-tool failed", expect=1)
    socket.create_server(("127.0.0.1", cluster.port + 2)).close()


def test_a_mistyped_key(cluster):
    assert_one_error(cluster.edit(cluster={"shard": 4}), "did you mean shards?")


def test_a_folder_that_holds_other_files(cluster, tmp_path):
    (tmp_path / "project/config").mkdir(parents=True)
    assert_one_error(cluster.edit(target={"local": {"dir": "project"}}), "holds other files")
    assert [file.name for file in (tmp_path / "project").iterdir()] == ["config"]


@pytest.mark.skipif(os.geteuid() != 0, reason="mounting needs root")
@pytest.mark.parametrize(("options", "words"), [("size=1m", "is full"), ("ro", "read-only")])
def test_a_full_or_read_only_folder(cluster, tmp_path, options, words):
    disk = tmp_path / "disk"
    disk.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", options, "tmpfs", disk], check=True)
    try:
        assert_one_error(cluster.edit(target={"local": {"dir": "disk/shop"}}), words)
        assert not list(disk.iterdir())
    finally:
        subprocess.run(["umount", disk], check=True)
