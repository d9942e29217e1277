"""Each finding is provoked on a real cluster, in its own namespace. test_paging.py provokes the slow ones."""

import asyncio
import json
import uuid
from contextlib import ExitStack, asynccontextmanager, suppress
from datetime import timedelta
from functools import partial

import pytest
from temporalio.client import Client
from temporalio.runtime import Runtime, TelemetryConfig
from temporalio.service import RPCError

from temporal_ops.adapters import postgres
from tests.backups.support import query
from tests.oncall.work import Batch, Broken, enqueue, eventually, limit, narrow_worker, worker
from tests.support.cluster import cli, local_cluster
from tests.support.ledger import steady_load

NAMESPACES = "healthy idle full limited flood long stuck throttled slow".split()  # noqa: SIM905


@pytest.fixture(scope="module")
def clinic(tmp_path_factory):
    namespaces = [{"name": name, "queues": [{"name": "fair", "fairness": True}]} for name in NAMESPACES]
    cached_briefly = {"matching.TaskQueueInfoByBuildIdTTL": [{"value": "100ms"}]}
    with local_cluster(
        tmp_path_factory.mktemp("doctor"), namespaces=namespaces, dynamicConfig=cached_briefly
    ) as cluster:
        yield cluster.apply()


def doctor(cluster, namespace, *arguments, patience="0s"):
    done = cluster.run(
        "doctor", "-n", namespace, "--window=1s", f"--patience={patience}", "--json", *arguments, expect=None
    )
    findings = json.loads(done.stdout)["findings"]
    assert done.returncode == (1 if findings else 0)
    assert all(finding["evidence"] and finding["cure"] for finding in findings)
    return findings


async def diagnosed(cluster, namespace, expected, *arguments):
    """Waits until the findings about activity queues are exactly these, by queue and kind, and returns their text."""

    def about_queues(findings):
        return [each for each in findings if each["subject"].startswith("activity queue")]

    def matches(findings):
        return sorted((each["subject"].split()[2], each["kind"]) for each in findings) == sorted(expected)

    return json.dumps(await eventually(lambda: about_queues(doctor(cluster, namespace, *arguments)), matches))


async def found(cluster, kind, *arguments, namespace="healthy"):
    def of_kind():
        return [each for each in doctor(cluster, namespace, *arguments) if each["kind"] == kind]

    return json.dumps(await eventually(of_kind))


async def test_a_healthy_cluster_under_load_yields_nothing(clinic):
    async with steady_load(await clinic.client("healthy"), per_second=2) as ledger:
        await ledger.progresses()
        await eventually(partial(doctor, clinic, "healthy", patience="10s"), lambda findings: findings == [])


async def test_no_workers_and_keys_that_are_ignored(clinic):
    await enqueue(await clinic.client("idle"), Batch("plain", 3, "acme"), Batch("fair", 3, "acme"))
    nobody = [("plain", "no-workers"), ("fair", "no-workers")]
    await diagnosed(clinic, "idle", [*nobody, ("plain", "fairness-off")])

    # Without SQL, queues are found through visibility, which trails.
    anybodys = await eventually(
        lambda: cli("doctor", "--address", clinic.address, "-n", "idle", expect=None).stdout,
        lambda said: "no-workers: activity queue plain in idle\n  - 3 waiting" in said,
    )
    assert "whether fairness is on" in anybodys
    assert "fairness-off" not in anybodys


async def test_full_slots_are_told_from_free_ones(clinic):
    runtime = Runtime(telemetry=TelemetryConfig(), worker_heartbeat_interval=timedelta(seconds=1))
    client = await Client.connect(clinic.address, namespace="full", runtime=runtime)
    await enqueue(client, Batch("full", 5, activity="endless"), Batch("free", 50))
    async with narrow_worker(client, "full", 2), narrow_worker(client, "free", 50, max_activities_per_second=0.25):
        said = await diagnosed(clinic, "full", [("full", "full-slots"), ("free", "slow-polling")])
    assert "3 waiting" in said
    assert "2 running" in said


async def test_rate_limits_of_each_kind(clinic):
    client = await clinic.client("limited")
    await enqueue(client, Batch("api", 90), Batch("paused", 1), Batch("own", 90), Batch("fair", 90, "acme"))
    await limit(client, "api", 0.5)
    await limit(client, "paused", 0)
    await limit(client, "fair", 0.25, "update_fairness_key_rate_limit_default")
    async with (
        worker(client, "api"),
        worker(client, "paused"),
        worker(client, "fair"),
        worker(client, "own", max_task_queue_activities_per_second=0.375),
    ):
        said = await diagnosed(clinic, "limited", [(name, "rate-limit") for name in ("api", "paused", "own", "fair")])
    for evidence in ("queue is limited to 0.5 ", "limited to 0 ", "tenant is limited to 0.25 ", "the queue to 0.375 "):
        assert evidence in said


async def test_one_tenants_flood(clinic):
    await enqueue(await clinic.client("flood"), Batch("fair", 120, "acme"), Batch("fair", 5, "small"))
    said = await diagnosed(clinic, "flood", [("fair", "no-workers"), ("fair", "tenant-flood")])
    assert "tenant acme has 120 of them (96%)" in said


async def test_short_tasks_behind_long_ones(clinic):
    client = await clinic.client("long")
    await enqueue(client, Batch("mixed", 2, priority=1, activity="endless"), Batch("mixed", 4, timeout=5))
    async with narrow_worker(client, "mixed", 2):
        for way in ((), ("--api-only",)):
            said = await diagnosed(clinic, "long", [("mixed", "behind-long-tasks")], *way)
            assert "endless holds 2 of the 2 busy slots" in said
            assert "4 quick wait" in said


async def test_workflows_in_trouble(clinic):
    client = await clinic.client("stuck")
    await enqueue(client, Batch("work", 1, activity="failing"))
    await client.start_workflow(Broken.run, id="broken", task_queue="work", task_timeout=timedelta(seconds=1))
    large = await client.start_workflow("Unserved", id="large", task_queue="nowhere")
    for _ in range(6):
        await large.signal("grow", b"x" * 1_900_000)
    kinds = ("stuck-workflows", "failing-activities", "large-histories")

    def troubles(*arguments):
        return {each["kind"]: each["evidence"] for each in doctor(clinic, "stuck", *arguments) if each["kind"] in kinds}

    async with worker(client, "work", workflows=[Broken]):
        for way in ((), ("--api-only",)):
            seen = await eventually(partial(troubles, *way), lambda seen: len(seen) == 3)
            assert "broken (Broken)" in seen["stuck-workflows"][1]
            assert "activity failing is on attempt" in seen["failing-activities"][1]
            assert "large (Unserved)" in seen["large-histories"][1]


@asynccontextmanager
async def repeating(call, callers):
    async def repeat():
        for _ in range(3000):
            with suppress(RPCError):
                await call()
            await asyncio.sleep(0.1)

    tasks = [asyncio.create_task(repeat()) for _ in range(callers)]
    try:
        yield
    finally:
        for task in tasks:
            task.cancel()


async def test_a_throttled_server(clinic):
    client = await clinic.client("throttled")
    async with repeating(client.count_workflows, callers=15):
        assert "frontend RpsLimit" in await found(clinic, "throttled")


async def test_a_slow_database(clinic):
    client = await clinic.client("slow")
    with postgres.connect(clinic.database) as owner:
        owner.execute(
            "CREATE FUNCTION dawdle() RETURNS trigger LANGUAGE plpgsql "
            "AS 'BEGIN PERFORM pg_sleep(1); RETURN NULL; END';"
            "CREATE TRIGGER dawdle AFTER INSERT ON executions EXECUTE FUNCTION dawdle()"
        )
        try:
            async with repeating(lambda: client.start_workflow("W", id=uuid.uuid4().hex, task_queue="q"), callers=12):
                assert "ms each" in await found(clinic, "slow-database", "--window=2s")
        finally:
            owner.execute("DROP FUNCTION dawdle CASCADE")


async def test_a_locked_and_crowded_database(clinic):
    with ExitStack() as stack:
        holder, waiter = (stack.enter_context(postgres.connect(clinic.database)) for _ in range(2))
        holder.execute("SELECT pg_advisory_lock(1)")
        waiting = asyncio.create_task(asyncio.to_thread(waiter.execute, "SELECT pg_advisory_lock(1)"))
        try:
            [(spare,)] = holder.execute(
                "SELECT current_setting('max_connections')::int - sum(numbackends)::int FROM pg_stat_database"
            )
            with ExitStack() as crowd:
                for _ in range(spare - 9):
                    crowd.enter_context(postgres.connect(clinic.database))
                await found(clinic, "database-connections")
            assert f"wait for process {holder.info.backend_pid}" in await found(clinic, "database-locks")
        finally:
            holder.close()
            await waiting


async def test_a_bloated_database_and_its_cures(clinic):
    table = "build_id_to_task_queue"
    with postgres.connect(clinic.database) as owner:
        owner.execute(f"ALTER TABLE {table} SET (autovacuum_enabled = off)")
        owner.execute(
            f"INSERT INTO {table} SELECT '', lpad(n::text, 250), lpad('', 250) FROM generate_series(1, 110000) n"
        )
        owner.execute(f"DELETE FROM {table}")
        owner.execute("SELECT pg_stat_force_next_flush()")
        assert f"VACUUM {table}" in await found(clinic, "bloated-database")

        def after(cure):
            owner.execute(cure)
            return [each["cure"].split(": ")[-1] for each in doctor(clinic, "healthy") if table in each["subject"]]

        reindex = f"REINDEX TABLE CONCURRENTLY {table}"
        await eventually(partial(after, f"VACUUM {table}"), lambda cures: cures == [reindex])
        assert after(reindex) == []


def test_a_database_that_refuses_the_login_is_a_finding(clinic):
    login = {"HOST": "127.0.0.1", "PORT": str(clinic.database.port), "PASSWORD": "not-this-one", "TLS": "disable"}
    env = {f"TEMPORAL_OPS_DATABASE_{name}": value for name, value in login.items()}
    said = cli("doctor", "--address", clinic.address, "-n", "healthy", env=env, expect=1)
    assert "no-answer: database" in said.stdout
    assert "not-this-one" not in said.stdout + said.stderr


def test_a_role_that_cannot_see_standbys_is_told_so(clinic):
    def said():
        return clinic.run("doctor", "-n", "healthy", "--window=1s", expect=None).stdout

    assert "pg_monitor" not in said()
    query(clinic, "REVOKE pg_monitor FROM temporal")
    assert "grant pg_monitor to temporal" in said()


def test_a_misspelt_namespace_is_refused(clinic):
    assert "there are: " in clinic.run("queues", "-n", "helthy", expect=2).stderr
