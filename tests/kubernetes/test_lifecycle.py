"""Stopping, deleting, failing and being killed, through the command line."""

import os
import signal
import subprocess

import pytest

from temporal_ops.adapters.waiting import wait_until
from tests.support.cluster import COMMAND

pytestmark = pytest.mark.slow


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
    assert "it is stopped" in fresh.run("plan").stdout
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
