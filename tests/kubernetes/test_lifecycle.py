"""Stopping, deleting, failing and being killed, through the command line."""

import os
import signal
import subprocess

import pytest

from temporal_ops.adapters import conda, pki
from temporal_ops.adapters.files import write_whole
from temporal_ops.adapters.waiting import wait_until
from tests.rigs.kubernetes import NODE_ADDRESS
from tests.support.cluster import COMMAND

pytestmark = pytest.mark.slow
PASSWORD = "'\"#:@/%$(HOME)\\{{ é"


async def test_down_keeps_the_data_until_it_is_deleted_by_name(fresh):
    queue = {"name": "pizza", "partitions": 2, "fairness": True, "weights": {"vip": 3}}
    fresh.apply(namespaces=[{"name": "default", "queues": [queue]}])
    fresh.apply(namespaces=[{"name": "default", "queues": [{**queue, "partitions": 1}]}])
    await (await fresh.client()).start_workflow("Absent", id="survivor", task_queue="nobody")
    assert (
        "`temporal-ops down`" in fresh.edit(cluster={"transport": "plaintext"}).run("apply", "--yes", expect=2).stderr
    )

    fresh.run("down")
    assert not fresh.kube.find("Pod", {})
    assert "fixed for life" in fresh.edit(cluster={"shards": 16}).run("apply", "--yes", expect=2).stderr
    fresh.apply(cluster={"shards": 8}).run("smoke", "--quick")
    assert (await (await fresh.client()).get_workflow_handle("survivor").describe()).id == "survivor"

    fresh.run("down", "--delete-data", "--yes")
    assert [fresh.kube.find(kind, {}) for kind in ("PersistentVolumeClaim", "Secret", "Deployment")] == [[], [], []]


def test_a_release_of_another_chart_is_left_alone(fresh, tmp_path):
    (tmp_path / "app").mkdir()
    (tmp_path / "app/Chart.yaml").write_text("{apiVersion: v2, name: temporal, version: 1.0.0}")
    fresh.helm("install", "shop", tmp_path / "app")
    for arguments in (["apply", "--yes"], ["down", "--delete-data", "--yes"]):
        assert "of another chart" in fresh.run(*arguments, expect=2).stderr
    assert "deployed" in fresh.helm("status", "shop")


def test_a_missing_image_is_named_and_a_killed_apply_is_finished(fresh):
    failure = fresh.configure(images={"adminTools": "temporalio/typo"}).run("apply", "--yes", expect=1)
    assert "temporalio/typo" in failure.stderr

    fresh.configure(images={"adminTools": None})
    arguments = [COMMAND, "apply", "--yes", "-f", fresh.file]
    with subprocess.Popen(arguments, env={**os.environ, **fresh.env}, start_new_session=True) as doomed:
        wait_until(lambda: fresh.pods("certificates"), "Helm to be half way", 300)
        os.killpg(doomed.pid, signal.SIGKILL)
    assert "pending" in fresh.run("plan").stdout
    fresh.apply().run("plan", "--exit-code")
    fresh.run("smoke", "--quick")


@pytest.fixture
def managed_database(rig):
    """Like a cloud's: TLS only, from a CA of its own, and a role that owns two databases but can create none."""
    programs, folder = conda.POSTGRES.path("postgres").parent, rig.box.folder / "managed"
    authority = pki.new_authority("managed")
    leaf = pki.issue(authority, "managed", [NODE_ADDRESS])
    folder.mkdir()
    folder.chmod(0o777)
    as_nobody = ["setpriv", "--reuid", "65534", "--regid", "65534", "--clear-groups"]
    rig.box.run(*as_nobody, programs / "initdb", "--username", "admin", "--no-sync", folder / "data", cwd=folder)
    for name, content in {"server.crt": leaf.certificate, "server.key": leaf.key}.items():
        write_whole(folder / "data" / name, content, 0o600)
        os.chown(folder / "data" / name, 65534, 65534)
    (folder / "data/pg_hba.conf").write_text("local all admin trust\nhostssl all all all scram-sha-256\n")
    options = f"-c ssl=on -c listen_addresses={NODE_ADDRESS} -c max_connections=300 -k {folder}"
    control = [*as_nobody, programs / "pg_ctl", "--pgdata", folder / "data", "--log", folder / "log"]
    rig.box.run(*control, "start", "--options", options, cwd=folder)
    script = """\\getenv password PASSWORD
        CREATE ROLE shop LOGIN PASSWORD :'password';
        CREATE DATABASE temporal OWNER shop;
        CREATE DATABASE temporal_visibility OWNER shop;"""
    rig.box.run(programs / "psql", "-h", folder, "-U", "admin", "postgres", stdin=script, env={"PASSWORD": PASSWORD})
    (folder / "ca.crt").write_text(authority.certificate)
    yield {"host": NODE_ADDRESS, "user": "shop", "password": {"env": "SHOP_PASSWORD"}, "caFile": str(folder / "ca.crt")}
    rig.box.run(*control, "stop", "--mode", "immediate", cwd=folder)


def test_an_external_database_over_tls_with_an_awkward_password(managed_database, fresh):
    fresh.env = {**fresh.env, "SHOP_PASSWORD": PASSWORD}
    fresh.configure(postgres=None).apply(database={"external": managed_database})
    fresh.run("smoke", "--quick")
    fresh.run("plan", "--exit-code")
    assert not fresh.kube.find("StatefulSet", {})
    assert "(HOME)" not in fresh.helm("get", "all", "shop")
