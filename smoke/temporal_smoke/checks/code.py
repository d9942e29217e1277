"""Changing an application's code while its workflows run."""

from typing import Any

from temporalio.api.enums.v1 import EventType
from temporalio.api.workflowservice.v1 import (
    DescribeWorkerDeploymentRequest,
    ListWorkerDeploymentsRequest,
    SetWorkerDeploymentCurrentVersionRequest,
)
from temporalio.client import WorkflowHistory
from temporalio.common import PinnedVersioningOverride, VersioningBehavior, WorkerDeploymentVersion
from temporalio.service import RPCStatusCode
from temporalio.worker import Replayer, UnsandboxedWorkflowRunner, Worker, WorkerDeploymentConfig
from temporalio.workflow import NondeterminismError

from temporal_smoke import activities
from temporal_smoke.expectations import RESERVED
from temporal_smoke.probe import Handle, Probe
from temporal_smoke.results import CannotJudge, Disproved, LooksOff, require, require_equal
from temporal_smoke.site import quiet_runtime, unless
from temporal_smoke.workflows.releases import NAME, Original, Patched, Rewritten

# A version cannot be deleted until five minutes after its last poll, so all runs share one deployment and queue.
_VERSIONED_QUEUE = f"{RESERVED}-versioned"
_OLD, _NEW = WorkerDeploymentVersion(RESERVED, "old"), WorkerDeploymentVersion(RESERVED, "new")
# What the server answers while a version is still being registered.
_NOT_YET = (RPCStatusCode.NOT_FOUND, RPCStatusCode.FAILED_PRECONDITION, RPCStatusCode.RESOURCE_EXHAUSTED)
# A promotion waits for the server's own workflows, which can outlast one call. Asking again is safe.
_NO_ANSWER = (RPCStatusCode.CANCELLED, RPCStatusCode.DEADLINE_EXCEEDED)


async def patching(probe: Probe) -> str:
    queue = probe.own_queue("orders")
    async with _release(probe, queue, Original):
        earlier = await probe.start(NAME, queue=queue)
        await _until_at_gate(probe, earlier)
    async with _release(probe, queue, Patched):
        later = await probe.start(NAME, queue=queue)
        paths = [await _path(probe, earlier), await _path(probe, later)]
    require_equal("the paths of a run from before the patch and one from after", paths, ["old", "new"])
    return "a run from before a patch kept the old path, and a new run took the new one"


async def pinned_version(probe: Probe) -> str:
    if not probe.site.scope.reserved:
        raise CannotJudge("it would leave a worker deployment in this namespace")
    listing = probe.client.workflow_service.list_worker_deployments(
        ListWorkerDeploymentsRequest(namespace=probe.client.namespace, page_size=1), retry=True
    )
    if await unless(listing, RPCStatusCode.UNIMPLEMENTED, RPCStatusCode.PERMISSION_DENIED) is None:
        raise LooksOff("the server refuses to list worker deployments; see system.enableDeploymentVersions")

    async def start(**options: Any) -> Handle:
        return await probe.until(
            "the worker versions to be registered",
            lambda: unless(probe.start(NAME, queue=_VERSIONED_QUEUE, **options), *_NOT_YET),
        )

    async with _version(probe, _OLD, Original), _version(probe, _NEW, Rewritten):
        await probe.until(
            "the new worker version to become current", lambda: unless(_promote(probe), *_NOT_YET, *_NO_ANSWER)
        )
        pinned, free = await start(versioning_override=PinnedVersioningOverride(_OLD)), await start()
        require_equal("the path of a run that is not pinned", await _path(probe, free), "new")
        require_equal("the path of a run pinned to the old version", await _path(probe, pinned), "old")
    return "a pinned run stayed on the old version while new runs went to the current one"


async def history_replay(probe: Probe) -> str:
    queue = probe.own_queue("orders")
    async with _release(probe, queue, Original):
        handle = await probe.start(NAME, queue=queue)
        await _path(probe, handle)
    history = await handle.fetch_history()
    probe.waiting_for = "the replay"
    for release in (Original, Patched):
        if failure := await _replay(history, release):
            raise Disproved(f"the history of workflow {handle.id} does not replay: {failure}")
    caught = isinstance(await _replay(history, Rewritten), NondeterminismError)
    require(caught, "a history replayed on code that could not have made it")
    return "a stored history replayed on its own and on patched code, and not on rewritten code"


def _release(probe: Probe, queue: str, release: type, **options: Any) -> Worker:
    # With no cache, no task waits for a worker that has gone.
    return probe.worker(queue, workflows=[release], activities=[activities.shout], max_cached_workflows=0, **options)


def _version(probe: Probe, version: WorkerDeploymentVersion, release: type) -> Worker:
    config = WorkerDeploymentConfig(version, True, default_versioning_behavior=VersioningBehavior.PINNED)
    return _release(probe, _VERSIONED_QUEUE, release, deployment_config=config)


async def _promote(probe: Probe) -> bool:
    service, namespace = probe.client.workflow_service, probe.client.namespace
    described = await service.describe_worker_deployment(
        DescribeWorkerDeploymentRequest(namespace=namespace, deployment_name=RESERVED), retry=True
    )
    if described.worker_deployment_info.routing_config.current_deployment_version.build_id != _NEW.build_id:
        request = SetWorkerDeploymentCurrentVersionRequest(
            namespace=namespace, deployment_name=RESERVED, build_id=_NEW.build_id, identity=probe.client.identity
        )
        await service.set_worker_deployment_current_version(request, retry=True)
    return True


async def _until_at_gate(probe: Probe, handle: Handle) -> None:
    await probe.until_event(handle, EventType.EVENT_TYPE_ACTIVITY_TASK_COMPLETED)
    await probe.until_event(handle, EventType.EVENT_TYPE_WORKFLOW_TASK_COMPLETED, times=2)


async def _path(probe: Probe, handle: Handle) -> str:
    await handle.signal(Original.proceed)
    return str(await probe.wait(f"workflow {handle.id}", handle.result()))


async def _replay(history: WorkflowHistory, release: type) -> Exception | None:
    replayer = Replayer(
        workflows=[release],
        workflow_runner=UnsandboxedWorkflowRunner(),
        build_id=RESERVED,
        runtime=quiet_runtime(),
        # With no deadlock detector, which a starved machine would set off.
        debug_mode=True,
    )
    return (await replayer.replay_workflow(history, raise_on_replay_failure=False)).replay_failure
