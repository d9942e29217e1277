"""Partitions and fairness change under a backlog, on a real server."""

import asyncio
import subprocess

import pytest

from temporal_ops.adapters import postgres
from temporal_ops.core.dynamic_config import Place
from temporal_ops.core.stranding import Reach
from tests.changes.load import Load, until
from tests.support.cluster import COMMAND, local_cluster

WAITING = 1000
QUICK_REREAD = {"matching.getUserDataRefresh": [{"value": "90s"}]}


def with_queues(**queues):
    return [{"name": "default", "queues": [{"name": name, **settings} for name, settings in queues.items()]}]


def counts(cluster, queue):
    reach = Reach(cluster.target.observe().dynamic_config, cluster.spec.cluster.version)
    return reach.reads(Place("default", queue)), reach.writes(Place("default", queue))


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with local_cluster(tmp_path_factory.mktemp("risky"), namespaces=with_queues(wide={"partitions": 4})) as cluster:
        yield cluster.apply()


async def test_four_partitions_to_one_and_back(running):
    load = Load(await running.client(), "wide")
    async with load.scheduler():
        await load.fill(running.database, WAITING)
        assert {partition for partition, _ in load.stored(running.database)} == {0, 1, 2, 3}
        running.edit(namespaces=with_queues(wide={"partitions": 1}))
        async with load.arriving():
            stuck = await asyncio.to_thread(running.run, "apply", "--patience", "1s", expect=1)
            assert "to go" in stuck.stderr
            assert "nothing is stranded" in stuck.stderr
            assert counts(running, "wide") == (4, 1)
        async with load.worker():
            async with load.arriving():
                await asyncio.to_thread(running.run, "apply")
            assert counts(running, "wide") == (1, 1)
            await load.all_ran_once()

        await load.fill(running.database, WAITING)
        assert load.stored(running.database) == {(0, False): WAITING}
        async with load.arriving():
            grown = await asyncio.to_thread(running.edit(namespaces=with_queues(wide={"partitions": 4})).json, "apply")
            await until(lambda: len(load.stored(running.database)) == 4)
        assert [step["details"][0].split()[0] for step in grown["steps"]] == [
            "matching.numTaskqueueReadPartitions",
            "matching.numTaskqueueWritePartitions",
        ]
        async with load.worker():
            await load.all_ran_once()
    assert len(load.sent) > 2 * WAITING


async def switch_fairness_both_ways(cluster, others):
    load = Load(await cluster.client(), "shared")
    async with load.scheduler():
        for fair in (True, False):
            await load.fill(cluster.database, WAITING)
            async with load.arriving():
                await asyncio.to_thread(cluster.apply, namespaces=with_queues(shared={"fairness": fair}, **others))
                await until(lambda: len(load.stored(cluster.database)) == 2)
            assert load.stored(cluster.database)[0, not fair] >= WAITING
            async with load.worker():
                await load.all_ran_once()


async def test_fairness_on_and_off(running):
    await switch_fairness_both_ways(running, {"wide": {"partitions": 4}})


@pytest.mark.slow
@pytest.mark.parametrize("version", ["1.30.10", "1.31.2"])
async def test_fairness_on_and_off_on_older_releases(cluster, version):
    await switch_fairness_both_ways(cluster.apply(cluster={"version": version}), {})


@pytest.mark.slow
async def test_on_1_29_fairness_waits_for_an_empty_queue(cluster):
    cluster.apply(cluster={"version": "1.29.1"})
    load = Load(await cluster.client(), "shared")
    async with load.scheduler():
        await load.fill(cluster.database, 50)
        cluster.edit(namespaces=with_queues(shared={"fairness": True}))
        assert "would strand 50 tasks (default/shared 50)" in cluster.run("apply", expect=2).stderr
        async with load.worker():
            await load.all_ran_once()
        await asyncio.to_thread(cluster.apply)
        await load.fill(cluster.database, 50)
        assert load.stored(cluster.database) == {(0, True): 50}


@pytest.mark.slow
async def test_tasks_stranded_by_a_hand_edit_are_rescued(cluster):
    cluster.apply(namespaces=with_queues(wide={"partitions": 4}))
    load = Load(await cluster.client(), "wide")
    async with load.scheduler():
        await load.fill(cluster.database, 100)
        cluster.edit(namespaces=with_queues(wide={"partitions": 1})).run("down")
        file = cluster.target.folder.dynamic_config
        file.write_text(file.read_text().replace("- value: 4\n", "- value: 1\n"))
        assert counts(cluster, "wide") == (1, 1)
        assert "to go" in (await asyncio.to_thread(cluster.run, "apply", "--patience", "1s", expect=1)).stderr
        async with load.worker():
            await asyncio.to_thread(cluster.apply)
            await load.all_ran_once()


@pytest.mark.slow
def test_a_limit_that_reached_the_database_but_not_the_server_is_waited_for(cluster):
    cluster.apply(dynamicConfig=QUICK_REREAD, namespaces=with_queues(slow={"rateLimit": 1}))
    with postgres.connect(cluster.database) as connection:
        assert connection.execute("UPDATE task_queue_user_data SET version = version + 1").rowcount == 1
    assert "cut off" in cluster.edit(namespaces=with_queues(slow={"rateLimit": 2})).run("apply").stderr
    cluster.run("plan", "--exit-code")


def apply_until_one_more_step_is_done(cluster, seen):
    """Kills apply as it announces the step after the first that is new. False if it came to its end instead."""
    command = [COMMAND, "apply", "--yes", "-f", cluster.file]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        fresh = None
        for line in process.stderr:
            if line.startswith((" ", "note:")):
                continue
            if fresh:
                process.kill()
                break
            fresh = None if line in seen else line
            seen.add(line)
    assert process.returncode <= 0, fresh
    return process.returncode < 0


@pytest.mark.slow
async def test_apply_killed_after_each_step_reaches_the_same_end(cluster):
    cluster.edit(dynamicConfig=QUICK_REREAD)
    cluster.apply(namespaces=with_queues(wide={"partitions": 4}, narrow={}, gone={"rateLimit": 1}))
    server_before = cluster.pids()["server-1"]
    load = Load(await cluster.client(), "wide")
    async with load.scheduler():
        await load.fill(cluster.database, 100)
    [default] = with_queues(wide={"partitions": 1}, narrow={"partitions": 3, "rateLimit": 9})
    cluster.edit(
        namespaces=[default | {"retention": "2d"}, {"name": "new", "searchAttributes": {"Customer": "Keyword"}}],
        dynamicConfig={"history.cacheTTL": [{"value": "2h"}]},
    )
    planned = [step["reason"] for step in cluster.json("plan")["steps"]]
    assert len(planned) == 12

    seen, kills = set(), 0
    async with load.scheduler(), load.worker():
        while await asyncio.to_thread(apply_until_one_more_step_is_done, cluster, seen):
            kills += 1
            assert all(read >= write for read, write in (counts(cluster, queue) for queue in ("wide", "narrow")))
        await load.all_ran_once()

    assert {line.strip().removesuffix(" ...") for line in seen} >= set(planned)
    assert kills >= len(planned) // 2
    cluster.run("plan", "--exit-code")
    assert (counts(cluster, "wide"), counts(cluster, "narrow")) == ((1, 1), (3, 3))
    assert cluster.pids()["server-1"] != server_before
