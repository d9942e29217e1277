"""A database outside Kubernetes, as a cloud provides one."""

import os

import pytest
from temporalio.service import RPCError

from temporal_ops.adapters import pki
from temporal_ops.adapters.backup import dumps
from temporal_ops.adapters.files import write_whole
from tests.backups.s3 import KEYS
from tests.rigs.images import OLDER_POSTGRES
from tests.rigs.kubernetes import NODE_ADDRESS

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1800)]
PASSWORD = "'\"#:@/%$(HOME)\\{{ é"


@pytest.fixture
def managed_database(rig):
    """Like a cloud's: an older major, TLS only, from a CA of its own, and a role that can create no database."""
    programs, folder = dumps.programs(OLDER_POSTGRES).path("postgres").parent, rig.box.folder / "managed"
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


async def test_tls_an_awkward_password_and_a_scheduled_dump_and_verification(managed_database, bucket, fresh):
    fresh.env = {**fresh.env, **KEYS, "SHOP_PASSWORD": PASSWORD}
    backup = {**bucket, "destination": "s3://backups/external", "verifySchedule": "0 0 29 2 *"}
    fresh.configure(postgres=None).apply(database={"external": managed_database}, backup=backup)
    fresh.run("smoke", "--quick")
    fresh.run("plan", "--exit-code")
    assert not fresh.kube.find("StatefulSet", {})
    fresh.wait_for_exporter("temporal", "database", "backups")
    everything = fresh.helm("get", "all", "shop")
    assert "(HOME)" not in everything
    assert KEYS["TEST_S3_SECRET"] not in everything

    fresh.kubectl("create", "job", "tonight", "--from", "cronjob/shop-backup")
    fresh.wait_for_records("external/catalog")
    fresh.kubectl("create", "job", "proof", "--from", "cronjob/shop-verify")
    fresh.wait_for_records("external/verifications")
    [listed] = fresh.json("backup", "list")["backups"]
    assert (listed["kind"], listed["state"]) == ("logical", "verified")
    await (await fresh.client()).start_workflow("Absent", id="later", task_queue="nobody")
    fresh.run("restore", "--yes")
    with pytest.raises(RPCError, match="not found"):
        await (await fresh.client()).get_workflow_handle("later").describe()
