"""Backups and restores against a real S3 server, with the bundled database and with CloudNativePG."""

import asyncio
import shutil
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import pytest
from temporalio.service import RPCError, RPCStatusCode

from temporal_ops.adapters import postgres
from temporal_ops.adapters.waiting import wait_until
from temporal_ops.targets.kubernetes.target import KubernetesTarget
from tests.backups.s3 import KEYS
from tests.kubernetes.installation import installation
from tests.rigs import cloudnativepg
from tests.support.ledger import Echo, echo_worker, steady_load

pytestmark = [pytest.mark.slow, pytest.mark.timeout(2400)]


@pytest.fixture(params=["bundled", "cloudnativepg"])
def shop(request, rig, bucket, tmp_path):
    mode = request.param
    database = {"mode": mode}
    if mode == "cloudnativepg":
        request.getfixturevalue("operator")
        cloudnativepg.install_backup_plugin(rig)
        database |= {"image": cloudnativepg.POSTGRES_IMAGE, "instances": 2}
    backup = {**bucket, "destination": f"s3://backups/{mode}"}
    with rig.box.network(), installation(rig, tmp_path, mode) as installed:
        installed.env = {**installed.env, **KEYS}
        yield installed.configure(postgres=database).edit(backup=backup, cluster={"ui": False})


def wait_for_archive(shop):
    """Until the store has everything that is committed now. PostgreSQL closes the segment by itself."""
    with KubernetesTarget(shop.spec).connect() as endpoints, postgres.connect(endpoints.database) as connection:
        [(segment,)] = connection.execute("SELECT pg_walfile_name(pg_current_wal_lsn())")
        archived = "SELECT FROM pg_stat_archiver WHERE last_archived_wal >= %s"
        wait_until(lambda: connection.execute(archived, [segment]).rowcount, f"segment {segment}", 300)


class Destroyed(Exception):
    """Ends a load whose workflows cannot finish."""


def wipe_volumes(shop):
    for claim in shop.kube.find("PersistentVolumeClaim", {}):
        volume = shop.rig.box.folder / "volumes" / claim["spec"]["volumeName"]
        for folder in list(volume.iterdir()):
            # Moved first, because PostgreSQL goes on writing.
            shutil.rmtree(folder.rename(volume / "doomed"), ignore_errors=True)


async def start(shop, name):
    await (await shop.client()).start_workflow(Echo.run, name, id=name, task_queue="waiting")


def members(shop):
    with KubernetesTarget(shop.spec).connect() as endpoints, postgres.connect(endpoints.database) as connection:
        return set(connection.execute("SELECT host_id, rpc_address, rpc_port FROM cluster_membership"))


def database_pods(shop):
    return {pod["metadata"]["uid"] for pod in KubernetesTarget(shop.spec).site.ready_behind("shop-postgres")}


def see_the_schedules_fire(shop):
    """Both once, at a minute that leaves `apply` time to set them."""
    mode, before = shop.namespace, (members(shop), shop.processes(), database_pods(shop))
    count = len(shop.json("backup", "list")["backups"])
    soon = (datetime.now(UTC) + timedelta(seconds=150)).replace(second=0, microsecond=0)
    shop.apply(backup=dict.fromkeys(["schedule", "verifySchedule"], f"{soon.minute} {soon.hour} * * *"))
    [proof] = shop.wait_for_records(f"{mode}/verifications")
    states = {each["id"]: each["state"] for each in shop.json("backup", "list")["backups"]}
    assert states[proof["backup"]] == "verified"
    print(f"\n{mode}: the pod's copy served after {proof['recovery_seconds']:.1f} s")
    shop.run("backup", "verify", "--quick")
    assert datetime.fromisoformat(shop.wait_for_records(f"{mode}/catalog", count + 1)[-1]["started"]) >= soon
    assert (members(shop), shop.processes(), database_pods(shop)) == before


async def survivors(client, names):
    """When each was started, up to the first that is missing."""
    found = {}
    for name in names:
        try:
            found[name] = (await client.get_workflow_handle(name).describe()).start_time
        except RPCError as error:
            if error.status != RPCStatusCode.NOT_FOUND:
                raise
            break
    return found


async def test_a_lost_cluster_comes_back_and_then_goes_back_in_time(shop):
    shop.apply()
    await start(shop, "before-the-backup")
    shop.run("backup", "create")
    shop.run("plan", "--exit-code")
    await start(shop, "after-the-backup")
    between = datetime.now(UTC).isoformat()
    first = shop.json("backup", "list")["backups"][-1]["id"]
    see_the_schedules_fire(shop)
    with suppress(Destroyed):
        async with steady_load(await shop.client(), per_second=2) as ledger:
            await ledger.progresses(10)
            safe = list(ledger.acknowledged)
            await asyncio.to_thread(wait_for_archive, shop)
            # The worst moment: just before the next segment is closed.
            await asyncio.sleep(27)
            lost_at = datetime.now(UTC)
            wipe_volumes(shop)
            raise Destroyed

    shop.run("down", "--delete-data", "--yes")
    wait_until(lambda: not shop.kube.find("Backup", {}), "the operator's Backups to go with their Cluster", 120)
    shop.run("restore", "--yes")
    shop.run("plan", "--exit-code")
    client = await shop.client()
    kept = await survivors(client, ledger.acknowledged)
    assert kept.keys() >= set(safe)
    loss = (lost_at - max(kept.values())).total_seconds()
    print(f"{shop.namespace}: {len(kept)} of {len(ledger.acknowledged)} workflows survived; {loss:.0f} s were lost")
    assert loss <= 60
    async with echo_worker(client, "waiting"), echo_worker(client, ledger.queue):
        for name in ("before-the-backup", "after-the-backup", *kept):
            assert await client.get_workflow_handle(name).result() == name

    shop.run("restore", "--yes", "--backup", first, "--time", between)
    client = await shop.client()
    assert (await client.get_workflow_handle("after-the-backup").describe()).close_time is None
    with pytest.raises(RPCError, match="not found"):
        await client.get_workflow_handle(safe[0]).describe()

    assert replaced(shop)
    shop.run("restore", "--discard-replaced", "--yes")
    assert not replaced(shop)
    shop.run("smoke", "--quick")


def test_a_store_that_does_not_work_is_refused_before_anything_is_installed(bucket, fresh):
    fresh.env = {**fresh.env, **KEYS}
    fresh.edit(backup={**bucket, "destination": "s3://typo/shop"})
    assert "no bucket typo" in fresh.run("apply", "--yes", expect=2).stderr
    fresh.env["TEST_S3_SECRET"] = "wrong"
    fresh.edit(backup={"destination": "s3://backups/shop"})
    assert "refused the credentials" in fresh.run("apply", "--yes", expect=2).stderr
    assert not fresh.kube.find("Secret", {})


def replaced(shop):
    if shop.spec.target.kubernetes.postgres.mode == "cloudnativepg":
        return len(shop.kube.find("Cluster", {})) > 1
    return "replaced" in shop.kubectl("exec", "shop-postgres-0", "--", "ls", "/var/lib/postgresql")
