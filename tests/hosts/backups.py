"""An S3 server for the rig's hosts, and a restore and a verification to check on any layout."""

import asyncio
from datetime import UTC, datetime

from temporalio.service import RPCError, RPCStatusCode

from temporal_ops.adapters.backup.store import RCLONE
from temporal_ops.adapters.waiting import wait_until
from temporal_ops.targets.hosts.programs import controller_barman
from tests.backups.s3 import KEYS
from tests.hosts.support import changed_counts
from tests.rigs.systemd import CONTROLLER
from tests.support.ledger import Echo, echo_worker

ADDRESS = f"{CONTROLLER}:9000"
QUEUE = "batches"
EVERY_MINUTE = {"verifySchedule": "* * * * *"}
# A member that restarted, or a copy that joined, would add a row.
MEMBERS = "SELECT host_id, rpc_address, rpc_port, session_start FROM cluster_membership ORDER BY 1"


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


async def restore_between_two_batches(cluster, after_the_backup=lambda: None):
    backup = cluster.json("backup", "create")["id"]
    after_the_backup()
    first = await start_batch(cluster, "first")
    await asyncio.sleep(1)
    between = datetime.now(UTC)
    await asyncio.sleep(1)
    second = await start_batch(cluster, "second")
    # Returns only once the WAL so far is in the store.
    cluster.run("backup", "create")
    cluster.run("restore", "--yes", "--backup", backup, "--time", between.isoformat())
    assert await started(cluster, first + second) == first
    await finish(cluster, first)


def bundled_sql(host, query):
    login = "PGPASSWORD=$(cat /etc/temporal/postgres/postgres.password)"
    psql = "/opt/temporal/postgres-*/bin/psql -h /run/temporal-postgres -U postgres -At -v ON_ERROR_STOP=1"
    return host.shell(f"{login} {psql} temporal", stdin=query)


def verified_by_the_timer(cluster, name, turn_on, members):
    """`turn_on` deploys the spec. `members` gives the rows of MEMBERS in the real database."""
    host, store = cluster.hosts[name], cluster.box.folder / "s3/backups/shop"
    before = cluster.pids(), members()
    assert before[1]
    assert not list(store.glob("verifications/*"))
    cluster.edit(backup=EVERY_MINUTE)
    turn_on()

    main = "/proc/$(systemctl show --value -p MainPID temporal-verifier)"
    copy = "/var/cache/temporal-verifier/verify/copy/run/server-1.lock"

    def copy_runs():
        assert "FAILED" not in (journal := host.shell("journalctl -u temporal-verifier --no-pager -o cat")), journal
        return host.shell(f"cat {copy} 2>/dev/null || true")

    wait_until(copy_runs, "the timer to start a copy", 600)
    facts = host.shell(f"cd {main}; stat -c %U task; cut -d' ' -f19 stat; cat oom_score_adj; grep ^NoNewPrivs status")
    assert facts.split() == ["temporal-verifier", "10", "1000", "NoNewPrivs:", "1"]
    private = "find /etc/temporal /var/lib/temporal-* -type f -readable ! -perm -o=r 2>/dev/null || true"
    assert host.shell(f"cd /; runuser -u temporal-verifier -- {private}") == "/etc/temporal/verifier/store.env"

    wait_until(lambda: any(store.glob("verifications/*.json")), "its result to reach the store", 600)
    assert "verified" in [backup["state"] for backup in cluster.json("backup", "list")["backups"]]
    assert (cluster.pids(), members()) == before


def a_second_run_changes_nothing(cluster):
    """Returns its log."""
    log = cluster.playbook("site", "--diff", "-vvv")
    assert set(changed_counts(log).values()) == {0}
    assert cluster.env["TEST_S3_SECRET"] not in log
    return log
