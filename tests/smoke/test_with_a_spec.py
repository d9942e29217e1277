"""Smoke on a real local cluster, held to its spec."""

import asyncio
import signal
import subprocess
from contextlib import contextmanager

import pytest
import requests
from prometheus_client.parser import text_string_to_metric_families
from temporalio.api.operatorservice.v1 import ListNexusEndpointsRequest
from temporalio.service import RPCStatusCode

from temporal_ops.adapters.waiting import wait_until
from temporal_smoke import canary
from temporal_smoke.backlog import describe_queue
from temporal_smoke.expectations import RESERVED
from temporal_smoke.site import eventually, unless
from tests.smoke.rig import FRESH_COUNTS, everywhere, not_passed, statuses
from tests.support.cluster import COMMAND, local_cluster, port_block

PIZZA = {"name": "make-pizza", "fairness": True, "rateLimit": 1, "perKeyRateLimit": 0.1, "weights": {"vip": 3}}
WIDE = {"name": "wide", "fairness": True, "partitions": 4}


def orders(*queues):
    return [{"name": "orders", "queues": list(queues)}, {"name": "canary"}]


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    spec = {"namespaces": orders(PIZZA, WIDE), "dynamicConfig": everywhere(FRESH_COUNTS)}
    with local_cluster(tmp_path_factory.mktemp("shop"), **spec) as cluster:
        yield cluster.apply()


@contextmanager
def in_background(cluster, *arguments):
    process = subprocess.Popen([COMMAND, "smoke", "-f", cluster.file, *arguments], stderr=subprocess.PIPE, text=True)
    try:
        yield process
    finally:
        process.kill()
        process.communicate()


async def leftovers(cluster):
    client = await cluster.client(RESERVED)
    endpoints = await client.operator_service.list_nexus_endpoints(ListNexusEndpointsRequest())
    return [
        *[run.id async for run in client.list_workflows("ExecutionStatus = 'Running'")],
        *[schedule.id async for schedule in await client.list_schedules()],
        *[endpoint.spec.name for endpoint in endpoints.endpoints],
    ]


async def assert_nothing_is_left(cluster):
    # Listing lags behind, but what has leaked stays for 15 minutes.
    for _ in range(120):
        if not (left := await leftovers(cluster)):
            return
        await asyncio.sleep(0.5)
    pytest.fail(f"left behind: {left}")


async def test_two_runs_at_once_prove_the_specs_queues_without_polling_them(shop):
    reports = await asyncio.gather(*(asyncio.to_thread(shop.json, "smoke") for _ in range(2)))
    for report in reports:
        assert not_passed(report) == {"fairness": "off", "weights": "off"}
        assert {"fairness orders/make-pizza", "weights orders/wide", "queue-settings"} <= set(statuses(report))
    await assert_nothing_is_left(shop)
    client = await shop.client("orders")
    assert (await client.count_workflows()).count == 0
    assert not (await describe_queue(client, "orders", "make-pizza")).pollers


def test_settings_that_were_never_applied_fail(shop):
    shop.edit(namespaces=orders({**PIZZA, "rateLimit": 2, "weights": {}}, {**WIDE, "partitions": 2}))
    try:
        report = shop.json("smoke", "--only", "queue-settings,fairness", expect=1)
    finally:
        shop.edit(namespaces=orders(PIZZA, WIDE))
    assert not_passed(report) == {"queue-settings": "failed", "fairness": "off", "fairness orders/wide": "failed"}
    detail = report["results"][0]["detail"]
    assert "orders/make-pizza: rateLimit is 1, and the spec says 2" in detail
    assert "the weight of 'vip' is 3, and the spec says unset" in detail
    assert "orders/wide: partitions is 4, and the spec says 2" in detail


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM], ids=lambda stop: stop.name)
async def test_an_interrupted_run_cleans_up(shop, stop):
    # The canary cannot end before the signal comes, and these checks keep things open for seconds.
    arguments = ["--only", "schedule,cron,heartbeat,nexus,priority,timer-holds-no-slot", "--every", "5s"]
    with port_block() as port, in_background(shop, *arguments, "--listen", f"127.0.0.1:{port}") as process:

        async def under_way():
            # The namespace may not be there yet.
            return len(await unless(leftovers(shop), RPCStatusCode.NOT_FOUND) or ()) >= 3

        await asyncio.wait_for(eventually(under_way), 120)
        process.send_signal(stop)
        _, errors = await asyncio.to_thread(process.communicate, timeout=120)
    assert process.returncode == 128 + stop, errors
    assert "Traceback" not in errors
    await assert_nothing_is_left(shop)


async def test_work_in_flight_survives_a_restart_and_the_canary_sees_the_outage(shop):
    begun = shop.json("smoke", "--begin")
    assert statuses(shop.json("smoke", "--begin")) == statuses(begun)

    # A round that the outage cuts short cannot clean up, so the canary keeps out of the namespace that must end empty.
    rounds = ("--only=activity", "--every=5s", "--namespace=canary")
    with port_block() as port, in_background(shop, *rounds, f"--listen=127.0.0.1:{port}"):

        def metrics():
            try:
                text = requests.get(f"http://127.0.0.1:{port}/metrics", timeout=30).text
            except requests.ConnectionError:
                return {}
            samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
            return {(sample.name, sample.labels.get("check")): sample.value for sample in samples}

        wait_until(lambda: metrics().get((canary.CHECK_SUCCESS, "activity")) == 1, "a round to pass", 120)
        shop.run("down")
        wait_until(lambda: metrics()[canary.SUCCESS, None] == 0, "a round to fail", 240)
        assert metrics().get((canary.CHECK_SUCCESS, "activity")) != 1
        shop.apply()
        wait_until(lambda: metrics()[canary.SUCCESS, None] == 1, "a round to pass again", 240)

    finished = shop.json("smoke", "--finish")
    assert statuses(finished) == dict.fromkeys(statuses(begun), "passed")
    assert len(finished["results"]) == 6
    assert not_passed(shop.json("smoke", "--finish", expect=1)) == {"begun": "failed"}
    await assert_nothing_is_left(shop)
