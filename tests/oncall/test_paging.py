"""One bad night on one cluster, watched by the exporter and a real Prometheus.

The tests share the scene and run in this order, so that the alerts' waits pass while the others work.
"""

import asyncio
import math
import os
import re
import shutil
import signal
import subprocess
import tempfile
import time
from contextlib import AsyncExitStack, ExitStack, contextmanager
from dataclasses import dataclass, field
from datetime import timedelta
from functools import partial
from pathlib import Path

import psycopg
import pytest
import yaml
from temporalio import activity
from temporalio.client import Client
from temporalio.runtime import PrometheusConfig, Runtime, TelemetryConfig

from temporal_ops import assets
from temporal_ops.adapters import backlog, conda, pki, postgres
from temporal_ops.core.dynamic_config import READ_PARTITIONS, WRITE_PARTITIONS
from temporal_ops.monitoring import metrics, promql
from temporal_ops.monitoring.alerts import ALERTS
from temporal_ops.targets.local import database, monitoring
from temporal_ops.targets.local.ports import PortBlock
from temporal_ops.targets.local.service import unprivileged_user
from tests.oncall.boards import SHIPPED, expand, targets
from tests.oncall.programs import THOROUGH, Prometheus, exporter, prometheus, running
from tests.oncall.work import Batch, Broken, enqueue, eventually, limit, narrow_worker, server_count, worker
from tests.support.cluster import COMMAND, local_cluster
from tests.support.ledger import steady_load

ABANDONED = "a-b.c/d é"
UNLOAD_SECONDS = 2
# Ports at the end of the cluster's block, which a lone server leaves free.
EXPORTER, PROMETHEUS, SMOKE, STANDBY, SDK_IN_MILLISECONDS, SDK_IN_SECONDS = range(40, 46)


@dataclass
class Scene:
    cluster: object
    folder: Path
    scrape: object
    prometheus: Prometheus
    answered: set = field(default_factory=set)
    """Queries that have given data, each with its legend."""

    async def sees(self, holds):
        return await eventually(self.scrape, holds)

    async def sweeps(self, count):
        """Wait until the exporter has ended this many more sweeps."""
        for _ in range(count):
            ended = self.scrape().total(metrics.SOURCE_READ, source="temporal")
            await self.sees(lambda seen, ended=ended: seen.total(metrics.SOURCE_READ, source="temporal") != ended)


def sql(cluster, query):
    with postgres.connect(cluster.database) as connection:
        return connection.execute(query).fetchall()


async def fill_and_crash(cluster):
    client = await cluster.client()
    await enqueue(client, Batch("shrunk", 40), Batch("limited", 400), Batch("unfair", 5, "acme", priority=1))
    await limit(client, "limited", 0.5)
    # Until history has recorded that it sent these, it would send them again, to the one partition that is left.
    await eventually(partial(sql, cluster, "SELECT 1 FROM transfer_tasks"), lambda rows: not rows)

    config = yaml.safe_load(cluster.target.folder.dynamic_config.read_text())
    for key in (READ_PARTITIONS, WRITE_PARTITIONS):
        config[key] = [{"value": 1}]
    # Set only once the queue is full: one that unloads while it fills leaves the server's own count short.
    config["matching.maxTaskQueueIdleTime"] = [
        {"value": f"{UNLOAD_SECONDS}s", "constraints": {"taskQueueName": ABANDONED}}
    ]
    await enqueue(client, Batch(ABANDONED, 500), Batch("flood", 300, "big"), Batch("flood", 10, "small"))
    cluster.target.folder.dynamic_config.write_text(yaml.safe_dump(config))
    crashed = cluster.pids()["server-1"]
    os.kill(crashed, signal.SIGKILL)
    await eventually(cluster.pids, lambda pids: pids.get("server-1", crashed) != crashed)


@contextmanager
def lagging_standby(cluster, port):
    """A real standby that waits an hour before it replays a commit."""
    admin = database.login(cluster.target.folder, cluster.database.port, database.ADMIN)
    user, group = unprivileged_user() or (None, None)
    data = tempfile.mkdtemp(prefix="standby-")
    run = partial(subprocess.Popen, cwd=data, user=user, group=group, env={"PGPASSWORD": admin.password})
    if user:
        os.chown(data, user, group)
    source = ["-h", admin.host, "-p", str(admin.port), "-U", admin.user]
    settings = ["--recovery_min_apply_delay=1h", "--max_connections=1000", "--wal_receiver_status_interval=1s"]
    try:
        assert run([conda.POSTGRES.path("pg_basebackup"), "-D", data, "-RN", "-c", "fast", *source]).wait() == 0
        standby = run(
            [conda.POSTGRES.path("postgres"), "-D", data, "-p", str(port), "-h", "127.0.0.1", "-k", "", *settings]
        )
        try:
            yield
        finally:
            standby.send_signal(signal.SIGQUIT)
            standby.wait()
    finally:
        shutil.rmtree(data)


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    folder = tmp_path_factory.mktemp("paging")
    queues = [{"name": "flood", "fairness": True}, {"name": "shrunk", "partitions": 4}]
    spec = {
        "target": {"local": {"monitoring": True}},
        "backup": {"destination": "backups"},
        "namespaces": [{"name": "default", "queues": queues}],
    }
    (folder / "soon.pem").write_text(
        pki.issue(pki.new_authority("test"), "soon", lifetime=timedelta(days=3)).certificate
    )
    with ExitStack() as stack:
        cluster = stack.enter_context(local_cluster(folder, **spec)).apply()
        port = cluster.port
        stack.enter_context(lagging_standby(cluster, port + STANDBY))
        asyncio.run(fill_and_crash(cluster))
        arguments = ("-f", cluster.file, "--certificate", "soon.pem")
        scrape = stack.enter_context(exporter(folder, port + EXPORTER, *arguments))
        jobs = {
            metrics.SERVER_JOB: [PortBlock(port).server(0, 1).metrics],
            metrics.EXPORTER_JOB: [port + EXPORTER],
            metrics.SMOKE_JOB: [port + SMOKE],
            "workers": [port + SDK_IN_MILLISECONDS, port + SDK_IN_SECONDS],
        }
        yield Scene(cluster, folder, scrape, stack.enter_context(prometheus(folder, port + PROMETHEUS, jobs)))


async def test_tenants_are_exact_after_a_crash_and_at_each_step_of_a_drain(scene):
    def waiting(seen):
        return seen.total(metrics.BACKLOG, task_queue="flood", task_type="activity")

    def tenants(seen):
        return seen.by("fairness_key", metrics.TENANT_BACKLOG, task_queue="flood")

    first = await scene.sees(lambda seen: seen.total(metrics.SQL_ACCESS))
    assert (waiting(first), tenants(first)) == (310, {"big": 300, "small": 10})
    # History now sends again whatever it had not recorded as sent.
    await eventually(partial(sql, scene.cluster, "SELECT 1 FROM transfer_tasks"), lambda rows: not rows)
    await scene.sweeps(2)
    assert tenants(scene.scrape()) == {"big": 300, "small": 10}

    started, gate = [], asyncio.Semaphore(0)

    @activity.defn(name="quick")
    async def gated() -> None:
        started.append(activity.info().priority.fairness_key)
        await gate.acquire()

    async with narrow_worker(await scene.cluster.client(), "flood", activities=[gated]):
        try:
            for goal in (7, 137, 310):
                for _ in range(goal - max(1, len(started))):
                    gate.release()
                await eventually(lambda: len(started), lambda count, goal=goal: count == goal)
                await scene.sweeps(2)
                seen, left = scene.scrape(), {"big": 300 - started.count("big"), "small": 10 - started.count("small")}
                assert waiting(seen) == 310 - goal
                assert tenants(seen) == {tenant: tasks for tenant, tasks in left.items() if tasks}
        finally:
            for _ in range(310):
                gate.release()


async def test_tasks_in_a_dropped_partition_are_counted_and_diagnosed(scene):
    seen = await scene.sees(lambda seen: seen.total(metrics.STRANDED, task_queue="shrunk", task_type="activity"))
    stranded = seen.total(metrics.STRANDED)
    assert seen.total(metrics.BACKLOG, task_queue="shrunk") == 40
    assert seen.total(metrics.STRANDED, task_queue="shrunk") == stranded

    findings = scene.cluster.json("doctor", "--window=1s", expect=1)["findings"]
    [finding] = [each for each in findings if each["kind"] == "stranded"]
    assert "shrunk" in finding["subject"]
    assert re.search(r"partition [123] \(classic table\)", finding["evidence"][1])

    def without_sql():
        listed = scene.cluster.json("queues", "--api-only")["queues"]
        return [(each["name"], each["stranded"]) for each in listed if each["stranded"]]

    # A worker gets exactly the others.
    async with worker(await scene.cluster.client(), "shrunk"):
        await scene.sees(lambda seen: seen.total(metrics.BACKLOG, task_queue="shrunk") == stranded)
        if THOROUGH:
            await eventually(without_sql, lambda found: found == [("shrunk", stranded)])


def empty_queries(scene, boards, **chosen):
    """The queries that give no finite value, or lack a label that their legend shows."""
    now, empty = time.time(), []
    for board in boards:
        for variable in board["templating"]["list"][1:]:
            series, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
            if not scene.prometheus.get(f"label/{label}/values", **{"match[]": expand(series, board, **chosen)}):
                empty.append(variable["query"])
        for panel, target in targets(board):
            query = expand(target["expr"], board, **chosen)
            legend = frozenset(re.findall(r"{{(\w+)}}", target.get("legendFormat", "")))
            if (query, legend) in scene.answered:
                continue
            found = scene.prometheus.get("query_range", query=query, start=now - 600, end=now, step=2)["result"]
            if any(
                legend <= each["metric"].keys() and all(math.isfinite(float(value)) for _, value in each["values"])
                for each in found
            ):
                scene.answered.add((query, legend))
            else:
                empty.append(f"{board['uid']}: {panel['title']} {target['refId']}")
    return empty


async def test_every_query_of_every_board_returns_data(scene):
    cluster = scene.cluster
    like_go = {"durations_as_seconds": True, "unit_suffix": True, "counters_total_suffix": True}

    async def verify_first_backup():
        await scene.sees(lambda seen: seen.find(promql.BACKUP_FINISHED))
        await asyncio.to_thread(cluster.run, "backup", "verify", "--quick")

    async with AsyncExitStack() as stack:
        backup = asyncio.create_task(verify_first_backup())
        probe = ("smoke", "--quick", "-f", cluster.file, "--listen", f"127.0.0.1:{cluster.port + SMOKE}", "--every=10m")
        stack.enter_context(running(scene.folder / "smoke.log", COMMAND, *probe))
        for queue, port, style in (("core", SDK_IN_MILLISECONDS, {}), ("go", SDK_IN_SECONDS, like_go)):
            served = PrometheusConfig(f"127.0.0.1:{cluster.port + port}", **style)
            client = await Client.connect(cluster.address, runtime=Runtime(telemetry=TelemetryConfig(metrics=served)))
            await enqueue(client, Batch(queue, 1, activity="failing", retry_after=1))
            await stack.enter_async_context(worker(client, queue, workflows=[Broken]))
            await client.start_workflow(Broken.run, id=queue, task_queue=queue, task_timeout=timedelta(seconds=1))
        await stack.enter_async_context(worker(client, "limited"))
        await stack.enter_async_context(steady_load(client, per_second=1))

        async def provoked_and_empty():
            # More counts at once than the server allows, which also gives the frontend errors.
            await asyncio.gather(*(client.count_workflows() for _ in range(15)), return_exceptions=True)
            await asyncio.sleep(2)
            return await asyncio.to_thread(empty_queries, scene, SHIPPED.values())

        await backup
        await eventually(provoked_and_empty, lambda empty: not empty, seconds=400)
        for queue in ("core", "go"):
            workers = partial(empty_queries, scene, [SHIPPED["temporal-ops-workers"]], worker_queue=queue)
            await eventually(workers, lambda empty: not empty)

    one = {"cluster": "test", "namespace": "default"}
    assert empty_queries(scene, [SHIPPED["temporal-ops-tenants"]], **one, queue="unfair") == []
    overview = SHIPPED["temporal-ops-overview"]
    [waiting] = [target["expr"] for panel, target in targets(overview) if panel["title"] == "Waiting tasks"]
    await eventually(
        partial(scene.prometheus.values, expand(waiting, overview, **one, queue=ABANDONED)),
        lambda found: found == [500],
    )


async def test_the_keda_example_scales_on_the_backlog(scene):
    [trigger] = yaml.safe_load((assets.bundle() / "examples/keda/scaled-object.yaml").read_text())["spec"]["triggers"]
    query = trigger["metadata"]["query"].replace("orders", "default")
    await eventually(
        partial(scene.prometheus.values, query.replace("make-pizza", ABANDONED)), lambda found: found == [500]
    )
    assert scene.prometheus.values(query) == []


async def test_an_abandoned_queue_is_left_to_unload_and_still_pages(scene):
    def lease():
        with postgres.connect(scene.cluster.database) as connection:
            abandoned = backlog.read_partitions(connection, lambda key: key[1:] == (ABANDONED, "activity"))
        return sum(partition.lease for partition in abandoned)

    async def was_unloaded():
        before = lease()
        await scene.sweeps(2 * UNLOAD_SECONDS + 2)
        seen, left_alone = scene.scrape(), lease() == before
        assert seen.total(metrics.BACKLOG, task_queue=ABANDONED) == 500
        # Only a queue that was not loaded takes a new lease when it is asked about.
        await server_count(await scene.cluster.client(), ABANDONED)
        return left_alone and lease() > before

    await eventually(was_unloaded)

    def paged():
        firing = scene.prometheus.firing("TemporalQueueHasNoWorkers")
        return [each["annotations"]["description"] for each in firing if each["labels"]["task_queue"] == ABANDONED]

    [description] = await eventually(paged, seconds=300)
    assert description.startswith(
        f"Nobody polls the activity queue {ABANDONED} in default, whose oldest task has waited "
    )


async def test_a_lagging_standby_is_diagnosed(scene):
    await scene.sees(lambda seen: (seen.total(metrics.REPLICA_LAG) or 0) > 60)
    findings = scene.cluster.json("doctor", "--window=1s", expect=1)["findings"]
    assert "replication-lag" in {finding["kind"] for finding in findings}


async def test_a_local_cluster_runs_its_own_prometheus_and_a_read_only_exporter(scene):
    own = Prometheus(PortBlock(scene.cluster.port).prometheus)
    abandoned = f'{metrics.BACKLOG}{{temporal_cluster="test", task_queue="{ABANDONED}"}}'
    query = f"sum({abandoned}) and on () {metrics.SQL_ACCESS} == 1"
    assert await eventually(partial(own.values, query)) == [500]
    await eventually(partial(own.values, f'up{{job="{metrics.SERVER_JOB}"}} == 1'))
    await eventually(
        partial(own.values, f"{metrics.REPLICA_LAG} and on () {metrics.SOURCE_UP}{{source='database'}} == 1")
    )
    assert sum(len(group["rules"]) for group in own.get("rules")["groups"]) == len(ALERTS)

    login = database.login(scene.cluster.target.folder, scene.cluster.database.port, monitoring.MONITOR)
    with postgres.connect(login) as connection:
        for statement in ("DELETE FROM tasks", "SELECT FROM history_node"):
            with pytest.raises(psycopg.errors.InsufficientPrivilege):
                connection.execute(statement)


async def test_with_the_server_down_the_figure_is_absent_and_another_alert_fires(scene):
    await scene.sees(lambda seen: seen.total(metrics.SOURCE_UP, source="temporal") == 1)
    await eventually(partial(scene.prometheus.firing, "TemporalIsUnreachable"), lambda firing: not firing)
    scene.cluster.target.supervisor.stop("server-1")

    await eventually(partial(scene.prometheus.firing, "TemporalIsUnreachable"), seconds=300)
    assert scene.prometheus.values(metrics.BACKLOG.name) == []
    assert scene.prometheus.values(metrics.DATABASE_SIZE.name)
