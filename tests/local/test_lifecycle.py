"""One cluster with the default companions, in a folder with an awkward name."""

import asyncio
import os
import shlex
import signal
import socket
import stat
import subprocess
import sys
from datetime import timedelta

import psutil
import pytest
import requests
from temporalio.api.operatorservice.v1 import ListSearchAttributesRequest
from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest

from temporal_ops import assets
from temporal_ops.adapters import namespaces, postgres
from temporal_ops.adapters.waiting import wait_until
from tests.support.cluster import COMMAND, local_cluster
from tests.support.ledger import Echo, echo_worker

KITCHEN = {"name": "make-pizza", "rateLimit": 1, "fairness": True}
ORDERS = {"name": "orders", "retention": "1d", "queues": [KITCHEN]}


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lifecycle") / "Zoë's shop; 100%"
    folder.mkdir()
    with local_cluster(folder, cluster={"ui": True}, namespaces=[ORDERS]) as cluster:
        yield cluster.apply()


def processes_of(cluster):
    supervisor = psutil.Process(cluster.pids()["supervisor"])
    return [supervisor, *supervisor.children(recursive=True)]


def alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def wait_healthy(cluster):
    wait_until(lambda: cluster.json("status", expect=None)["healthy"], "a healthy cluster", 180)


def test_a_second_apply_changes_nothing_and_says_so(shop):
    before = shop.pids()
    assert "Nothing to change" in shop.run("apply").stdout
    assert shop.pids() == before
    shop.run("plan", "--exit-code", expect=0)


def test_everything_listens_on_loopback_within_the_port_block(shop):
    sockets = [
        each for process in processes_of(shop)[:6] for each in process.net_connections() if each.status == "LISTEN"
    ]
    assert {each.laddr.ip for each in sockets} == {"127.0.0.1"}
    assert {each.laddr.port for each in sockets} <= set(range(shop.port, shop.port + 50))


def test_the_web_ui_shows_this_cluster(shop):
    listed = requests.get(f"{shop.json('status')['ui']}/api/v1/namespaces", timeout=60).json()
    assert "orders" in {each["namespaceInfo"]["name"] for each in listed["namespaces"]}


def test_the_database_is_durable_and_its_password_is_kept_close(shop):
    with postgres.connect(shop.database) as connection:
        for setting in ("fsync", "synchronous_commit", "data_checksums"):
            assert connection.execute(f"SHOW {setting}").fetchone() == ("on",)
    holders = [
        file
        for file in shop.folder.glob("*/*")
        if file.is_file() and file.parent.name != "postgres" and shop.database.password.encode() in file.read_bytes()
    ]
    assert {file.parent.name for file in holders} == {"secrets", "services"}
    assert {stat.S_IMODE(file.stat().st_mode) for file in holders} == {0o600}
    assert not [each for each in processes_of(shop)[:6] if shop.database.password in " ".join(each.cmdline())]


def test_memory_is_shared_out_between_the_servers_and_the_database(cluster):
    files = cluster.edit(target={"local": {"memory": "3Gi", "instances": 2}}).target.render({})
    assert '"GOMEMLIMIT": "768MiB"' in files["services/server-2.json"]
    assert "--shared_buffers=768MB" in files["services/postgres.json"]


def test_the_pizza_shop_shows_rate_limit_priority_and_fairness(shop):
    variables = dict(shlex.split(line)[1].split("=", 1) for line in shop.run("env").stdout.splitlines())
    script = assets.bundle() / "examples/pizza/shop.py"
    printed = subprocess.check_output([sys.executable, script], env={**os.environ, **variables}, text=True, timeout=300)
    spaced, vips, fair = ([line.split() for line in scene.splitlines()[1:]] for scene in printed.strip().split("\n\n"))
    # Unlimited, ten pizzas take a fraction of a second, and a slow machine can only lengthen this.
    assert len(spaced) == 5
    assert float(fair[-1][0]) > 6
    assert [row[2] for row in vips][-3:] == ["regular"] * 3
    assert [row[2] for row in fair][-3:] == ["Alice"] * 3
    assert (len(vips), len(fair)) == (12, 11)


async def test_changes_are_reconciled_with_no_restart(shop):
    before = shop.pids()
    kitchen = {**KITCHEN, "rateLimit": None, "perKeyRateLimit": 0.1, "weights": {"vip": 3}}
    shop.edit(
        namespaces=[{**ORDERS, "retention": "3d", "searchAttributes": {"CustomerId": "Keyword"}, "queues": [kitchen]}],
        dynamicConfig={"limit.blobSize.error": [{"value": 1000}], "limit.blobSize.warn": [{"value": 500}]},
    )
    shop.run("plan", "--exit-code", expect=3)
    shop.apply()

    client = await shop.client("orders")
    described = await client.workflow_service.describe_namespace(DescribeNamespaceRequest(namespace="orders"))
    assert described.config.workflow_execution_retention_ttl.ToTimedelta() == timedelta(days=3)
    listed = await client.operator_service.list_search_attributes(ListSearchAttributesRequest(namespace="orders"))
    assert "CustomerId" in listed.custom_attributes
    limits = await namespaces.queue_limits(client, "orders", "make-pizza")
    assert (limits.rate_limit, limits.per_key_rate_limit, limits.weights) == (None, 0.1, {"vip": 3})
    with pytest.raises(Exception, match="exceeds limit"):
        await client.start_workflow(Echo.run, "x" * 2000, id="too-large", task_queue="nobody")
    assert shop.pids() == before
    assert shop.json("plan")["steps"] == []


def test_a_changed_shard_count_is_refused(shop):
    before = shop.pids()
    try:
        assert "fixed for life" in shop.edit(cluster={"shards": 8}).run("apply", expect=2).stderr
    finally:
        shop.edit(cluster={"shards": 4})
    assert shop.pids() == before


def test_a_second_operation_at_once_is_refused(shop):
    with shop.target.lock():
        assert "another temporal-ops" in shop.run("down", expect=2).stderr


def test_status_sees_a_dead_database_behind_a_serving_health_flag(shop):
    shop.target.supervisor.stop("postgres")
    checks = {check["name"]: check for check in shop.json("status", expect=1)["checks"]}
    assert checks["health flag"]["detail"] == "SERVING"
    assert "PostgreSQL is down" in checks["database"]["detail"]
    assert not checks["real call"]["ok"]
    shop.apply()
    wait_healthy(shop)


async def test_an_order_started_before_down_finishes_after_the_next_apply(shop):
    await (await shop.client("orders")).start_workflow(Echo.run, "margherita", id="order", task_queue="counter")
    processes = processes_of(shop)
    # Even when supervisor is gone, `down` must find what it left behind.
    os.kill(shop.pids()["supervisor"], signal.SIGKILL)
    shop.run("down")
    wait_until(lambda: not any(map(alive, processes)), "every process to end", 10)
    assert not shop.json("status", expect=1)["healthy"]

    shop.apply()
    client = await shop.client("orders")
    async with echo_worker(client, "counter"), asyncio.timeout(120):
        assert await client.get_workflow_handle("order").result() == "margherita"


def test_data_goes_only_by_flag_and_confirmation_and_never_passes_for_a_new_cluster(shop):
    assert "--yes" in shop.run("down", "--delete-data", expect=2).stderr
    shop.run("down")
    data, elsewhere = shop.folder / "postgres", shop.folder / "mine"
    data.rename(elsewhere)
    assert "should hold this cluster's data" in shop.run("apply", expect=2).stderr
    elsewhere.rename(data)
    (shop.folder / "notes.txt").write_text("mine")
    shop.run("down", "--delete-data", "--yes")
    assert [file.name for file in shop.folder.iterdir()] == ["notes.txt"]


def test_one_ctrl_c_ends_an_apply_that_is_blocked(cluster):
    with socket.create_server(("127.0.0.1", 0)) as mute:
        external = {"host": "127.0.0.1", "port": mute.getsockname()[1], "password": {"env": "PATH"}}
        cluster.edit(database={"external": external})
        process = subprocess.Popen(
            [COMMAND, "apply", "-f", cluster.file],
            stderr=subprocess.PIPE,
            # A test run in the background hands down an ignored SIGINT.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        mute.settimeout(120)
        with mute.accept()[0]:
            process.send_signal(signal.SIGINT)
            said = process.communicate()[1]
    assert (process.returncode, b"error" in said.lower()) == (130, False), said
