"""What `queues` and the exporter count, through the database and through the API alone."""

import asyncio
import json
import os
import signal
import socket
from datetime import timedelta
from functools import partial

import pytest

from temporal_ops.monitoring import metrics
from tests.oncall.programs import exporter
from tests.oncall.work import Batch, enqueue, eventually, limit, schedule, server_count, worker
from tests.support.cluster import COMMAND, cli, local_cluster, port_block

HOSTILE = '[red]"x"\\n\n\x1b[2J{{ $v }} %s/1'


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    names = ("hostile", "ended", "bounded")
    namespaces = [{"name": name, "queues": [{"name": "fair", "fairness": True, "partitions": 3}]} for name in names]
    with local_cluster(tmp_path_factory.mktemp("queues"), namespaces=namespaces) as cluster:
        yield cluster.apply()


def waiting(cluster, namespace, *arguments):
    report = cluster.json("queues", "-n", namespace, *arguments)
    return {queue["name"]: queue for queue in report["queues"] if queue["backlog"]}


def counts(groups):
    return {name: group["backlog"] for name, group in groups.items()}


async def test_both_ways_find_every_queue_and_hostile_names_stay_text(shop, tmp_path):
    client = await shop.client("hostile")
    await client.start_workflow("Unserved", id="w", task_queue="workflows")
    await client.start_activity("quick", id="a", task_queue="alone", start_to_close_timeout=timedelta(seconds=5))
    await enqueue(client, Batch(HOSTILE, 2, HOSTILE), Batch("fair", 30, "big"), Batch("fair", 4, "small", priority=1))
    await limit(client, "fair", 7)
    expected = {HOSTILE: 2, "fair": 34, "workflows": 1, "alone": 1}

    for way in ((), ("--api-only",)):
        queues = await eventually(partial(waiting, shop, "hostile", *way), lambda queues: counts(queues) == expected)
        assert counts(queues["fair"]["tenants"]) == {"big": 30, "small": 4}
        assert counts(queues["fair"]["priorities"]) == {"1": 4, "3": 30}
        assert (queues["fair"]["pollers"], queues["fair"]["rate_limit"], queues["fair"]["stranded"]) == (0, 7, 0)
        assert queues["workflows"]["type"] == "workflow"

    for command in (("queues",), ("queues", "--tenants"), ("doctor", "--window=1s")):
        printed = shop.run(*command, "-n", "hostile", expect=None).stdout
        assert r'[red]"x"\n\n\x1b[2J{{ $v }} %s/1' in printed
        assert "\x1b" not in printed

    with exporter(tmp_path, shop.port + 40, "--address", shop.address, "-n", "hostile") as scrape:
        seen = await eventually(scrape, lambda seen: seen.find(metrics.BACKLOG))
    assert seen.total(metrics.TENANT_BACKLOG, task_queue=HOSTILE, fairness_key=HOSTILE) == 2
    assert (seen.total(metrics.SQL_ACCESS), seen.total(metrics.BLIND_SPOTS)) == (0, 1)
    assert not seen.find(metrics.UNFAIR)


async def test_tasks_that_nobody_waits_for_do_not_count(shop):
    client = await shop.client("ended")
    terminated, _ = await enqueue(client, Batch("fair", 20, "gone"), Batch("fair", 3, "stays"))
    await terminated.terminate()
    alone = await client.start_activity("quick", id="a", task_queue="alone", start_to_close_timeout=timedelta(hours=1))
    await eventually(partial(server_count, client, "alone"))
    await alone.terminate()
    [retrying] = await enqueue(client, Batch("backoff", 1, activity="failing", retry_after=3600))
    async with worker(client, "backoff"):
        await eventually(
            retrying.describe, lambda described: described.raw_description.pending_activities[0].attempt > 1
        )

    queues = waiting(shop, "ended")
    assert counts(queues) == {"fair": 3}
    assert counts(queues["fair"]["tenants"]) == {"stays": 3}


async def test_the_exporter_bounds_its_series_and_sums_the_rest(shop, tmp_path):
    client = await shop.client("bounded")
    await enqueue(client, *(Batch("fair", tasks, f"t{tasks}") for tasks in (1, 2, 3, 4)))
    await schedule(client, Batch("newer", 6))
    bounds = ("--max-queues=1", "--max-tenants=2")
    with exporter(tmp_path, shop.port + 41, "-f", shop.file, "-n", "bounded", *bounds) as scrape:
        seen = await eventually(scrape, lambda seen: seen.total(metrics.OMITTED_BACKLOG) == 6)
    assert seen.by("task_queue", metrics.BACKLOG) == {"fair": 10}
    assert seen.by("fairness_key", metrics.TENANT_BACKLOG) == {"t4": 4, "t3": 3}
    assert seen.total(metrics.OTHER_TENANTS) == 3


async def test_watch_prints_until_it_is_interrupted(shop):
    arguments = ("queues", "-f", shop.file, "--watch", "--interval=1s", "--json")
    process = await asyncio.create_subprocess_exec(COMMAND, *arguments, stdout=-1, stderr=-1)
    try:
        first, second = [json.loads(await process.stdout.readuntil(b"\n}\n")) for _ in range(2)]
    finally:
        process.send_signal(signal.SIGINT)
        _, complaints = await process.communicate()
    assert first["taken"] < second["taken"]
    assert b"Traceback" not in complaints


async def test_the_exporter_starts_while_temporal_is_down(tmp_path):
    with port_block() as port, exporter(tmp_path, port, "--address", f"127.0.0.1:{port + 1}") as scrape:
        seen = await eventually(scrape, lambda seen: seen.samples)
    assert [(each.name, each.labels, each.value) for each in seen.samples] == [
        (metrics.SOURCE_UP.name, {"source": "temporal"}, 0)
    ]


@pytest.mark.parametrize(
    ("arguments", "env", "named"),
    [
        (["--listen", "9233"], {}, "HOST:PORT"),
        (["--certificate", os.devnull], {}, "no PEM certificate"),
        ([], {"HOST": "127.0.0.1"}, "TEMPORAL_OPS_DATABASE_PASSWORD"),
        ([], {"HOST": "127.0.0.1", "PORT": "five", "PASSWORD": "p"}, "TEMPORAL_OPS_DATABASE_PORT"),
    ],
)
def test_bad_settings_end_the_exporter(arguments, env, named):
    env = {f"TEMPORAL_OPS_DATABASE_{name}": value for name, value in env.items()}
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        assert named in cli("exporter", "--address", address, *arguments, env=env, expect=2, timeout=120).stderr


@pytest.mark.slow
@pytest.mark.parametrize("version", ["1.29.1", "1.30.10", "1.31.2"])
async def test_older_servers_are_read_alike(cluster, version):
    queues = [{"name": "fair", "fairness": True}]
    cluster.apply(cluster={"version": version}, namespaces=[{"name": "default", "queues": queues}])
    client = await cluster.client()
    await client.start_workflow("Unserved", id="w", task_queue="workflows")
    await enqueue(client, Batch("fair", 30, "big"), Batch("fair", 4, "small", priority=1), Batch("plain", 5))
    for way in ((), ("--api-only",)):
        expected = {"fair": 34, "plain": 5, "workflows": 1}
        found = await eventually(
            partial(waiting, cluster, "default", *way), lambda found, e=expected: counts(found) == e
        )
        assert counts(found["fair"]["tenants"]) == {"big": 30, "small": 4}
        assert counts(found["fair"]["priorities"]) == {"1": 4, "3": 30}

    if version == "1.29.1":
        # This release does not drain the other table when fairness is switched.
        file = cluster.target.folder.dynamic_config
        file.write_text(file.read_text().replace("taskQueueName: fair", "taskQueueName: another"))
        await eventually(partial(server_count, client, "fair"), lambda served: served == 0)
        await eventually(lambda: waiting(cluster, "default")["fair"]["stranded"] == 34)
