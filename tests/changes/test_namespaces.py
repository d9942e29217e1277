"""What `plan` says and `apply` does about namespaces, on a real server."""

import asyncio
import json

import pytest
from temporalio.api.common.v1 import WorkflowExecution
from temporalio.api.enums.v1 import TaskQueueType
from temporalio.api.workflowservice import v1 as service
from temporalio.service import RPCError

from temporal_ops.adapters import namespaces, postgres
from temporal_ops.adapters.backup import store
from tests.changes.load import PATIENCE
from tests.support.cluster import local_cluster
from tests.support.ledger import Echo, echo_worker

AT_ONCE = {"history.archivalProcessorArchiveDelay": [{"value": "1ms"}]}


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    settings = {"cluster": {"archival": {"destination": "the archive"}}, "dynamicConfig": AT_ONCE}
    with local_cluster(tmp_path_factory.mktemp("namespaces"), **settings) as cluster:
        yield cluster.apply()


async def eventually(attempt):
    async with asyncio.timeout(PATIENCE):
        while not (result := await attempt()):
            await asyncio.sleep(0.3)
    return result


async def opened(cluster, **namespace):
    cluster.apply(namespaces=[namespace])
    client = await cluster.client(namespace["name"])
    await namespaces.queue_limits(client, client.namespace, "known-by-now")
    return client


async def run_echo(client):
    async with echo_worker(client, "echo"):
        handle = await client.start_workflow(Echo.run, "kept", id="echo", task_queue="echo")
        await handle.result()
    return handle


async def counted(client, query, count):
    return (await client.count_workflows(query)).count == count


async def test_a_shorter_retention_is_applied_and_says_what_stays(running):
    client = await opened(running, name="short", retention="30d")
    for _ in range(3):
        await run_echo(client)
    await eventually(lambda: counted(client, "ExecutionStatus = 'Completed'", 3))

    running.edit(namespaces=[{"name": "short"}])
    assert "give its retention" in running.run("apply", expect=2).stderr
    running.edit(namespaces=[{"name": "short", "retention": "3d"}])
    shown = running.run("plan", "--exit-code", expect=3).stdout
    assert "30d -> 3d" in shown
    assert "the 3 that have closed keep their 30d" in shown
    running.apply()
    assert (await namespaces.list_namespaces(client))["short"].retention.days == 3


async def test_drift_is_shown_and_undone(running):
    client = await opened(running, name="drift", retention="5d", queues=[{"name": "q", "rateLimit": 2}])
    update = service.UpdateNamespaceRequest(
        namespace="drift", config={"workflow_execution_retention_ttl": {"seconds": 86400}}
    )
    await client.workflow_service.update_namespace(update, retry=True)
    limit = service.UpdateTaskQueueConfigRequest(
        namespace="drift",
        identity="night-shift",
        task_queue="q",
        task_queue_type=TaskQueueType.TASK_QUEUE_TYPE_ACTIVITY,
        update_queue_rate_limit={"rate_limit": {"requests_per_second": 50}},
    )
    await client.workflow_service.update_task_queue_config(limit, retry=True)
    with running.target.folder.dynamic_config.open("a") as file:
        file.write("frontend.namespaceCount: [{value: 77}]\n")

    shown = running.run("plan", "--queue", "drift/q", "--exit-code", expect=3).stdout
    for line in (
        "frontend.namespaceCount: 77 -> default 1200",
        "the last apply set 5d, and 1d was set by hand",
        "rateLimit 50 -> 2",
        "night-shift set a rate by hand",
        "the toolkit's default",
    ):
        assert line in shown
    running.apply().run("plan", "--exit-code")

    running.apply(namespaces=[{"name": "drift", "retention": "5d"}])
    assert not (await namespaces.queue_limits(client, "drift", "q")).in_force


async def test_a_namespace_goes_only_by_name_and_with_consent(running):
    client = await opened(running, name="doomed")
    handle = await client.start_workflow("Waits", id="open", task_queue="nobody")
    await eventually(lambda: counted(client, "ExecutionStatus = 'Running'", 1))
    assert "doomed is not in the spec and is kept" in running.edit(namespaces=[]).run("apply", "--yes").stderr

    delete = ("apply", "--delete-namespace", "doomed")
    assert "1 running workflows" in running.run(*delete, "--yes", expect=2).stderr
    await handle.terminate()
    await eventually(lambda: counted(client, "ExecutionStatus = 'Running'", 0))
    assert "pass --yes" in running.run(*delete, expect=2).stderr
    assert "doomed" in await namespaces.list_namespaces(client)
    running.run(*delete, "--yes")
    assert "doomed" not in await namespaces.list_namespaces(client)


async def outlives_its_deletion(client):
    """Runs workflows until one is archived, since each service learns of the setting from a cache."""

    async def archived():
        await run_echo(client)
        request = service.ListArchivedWorkflowExecutionsRequest(namespace=client.namespace, query="WorkflowId = 'echo'")
        try:
            return (await client.workflow_service.list_archived_workflow_executions(request, retry=True)).executions
        except RPCError as error:
            if "not configured" not in error.message:
                raise

    [listed, *_] = await eventually(archived)
    execution = WorkflowExecution(workflow_id=listed.execution.workflow_id, run_id=listed.execution.run_id)
    delete = service.DeleteWorkflowExecutionRequest(namespace=client.namespace, workflow_execution=execution)
    await client.workflow_service.delete_workflow_execution(delete, retry=True)

    async def from_the_archive():
        request = service.GetWorkflowExecutionHistoryRequest(namespace=client.namespace, execution=execution)
        try:
            answer = await client.workflow_service.get_workflow_execution_history(request, retry=True)
        except RPCError as error:
            # The deletion can fall between the frontend's choice of where to look and its reading.
            if "execution not found" not in error.message:
                raise
            return None
        return answer.archived and answer.history.events

    events = await eventually(from_the_archive)
    assert json.loads(events[-1].workflow_execution_completed_event_attributes.result.payloads[0].data) == "kept"


async def test_archival_to_a_folder(running):
    await outlives_its_deletion(await opened(running, name="archived", archive=True))
    assert list((running.file.parent / "the archive" / "history").iterdir())

    moved = running.edit(cluster={"archival": {"destination": "elsewhere"}}).run("apply", expect=2)
    assert "never lets change" in moved.stderr
    running.edit(cluster={"archival": {"destination": "the archive"}})
    client = await opened(running, name="archived", archive=False)
    assert not (await namespaces.list_namespaces(client))["archived"].archive.enabled


@pytest.mark.slow
async def test_archival_to_s3(cluster, tmp_path):
    bucket, port = tmp_path / "bucket", cluster.port + 49
    bucket.mkdir()
    keys = {store.KEY_ID: "test-key", store.KEY_SECRET: "test-secret"}
    cluster.env |= keys | {"AWS_EC2_METADATA_DISABLED": "true"}
    archival = {"destination": "s3://backups/archive", "endpoint": f"http://127.0.0.1:{port}"}
    with store.serve_folder(bucket, port, keys):
        cluster.edit(cluster={"archival": archival}, dynamicConfig=AT_ONCE)
        await outlives_its_deletion(await opened(cluster, name="archived", archive=True))
    assert list((bucket / "archive" / "history").iterdir())


@pytest.mark.slow
def test_visibility_indexes_follow_the_spec(cluster):
    cluster.apply().edit(cluster={"visibilityIndexes": "stock"})
    assert cluster.json("plan")["steps"][-1]["kind"] == "RebuildIndexes"
    cluster.apply().run("plan", "--exit-code")
    with postgres.connect(cluster.database, "visibility") as connection:
        assert not connection.execute("SELECT FROM pg_index WHERE indpred IS NOT NULL").rowcount
