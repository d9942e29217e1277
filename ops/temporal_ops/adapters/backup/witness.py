"""A workflow that stays open on the real cluster for good, so that every backup and every instant has it to finish."""

import asyncio
import secrets
from datetime import timedelta

from temporalio import activity, workflow
from temporalio.api.enums.v1 import EventType
from temporalio.client import Client, WorkflowExecutionStatus, WorkflowHandle
from temporalio.common import WorkflowIDConflictPolicy
from temporalio.service import RPCError, RPCStatusCode
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from temporal_ops.errors import OpsError, Unreachable
from temporal_smoke.expectations import RESERVED, Scope
from temporal_smoke.site import Site, derive, eventually, reconnect, unless

NAMESPACE = f"{RESERVED}-backups"
WORKFLOW_ID = QUEUE = "backup-witness"
_PATIENCE_SECONDS = 180


@activity.defn(name="backup-witness-reverse")
async def reverse(text: str) -> str:
    return text[::-1]


@workflow.defn(name="BackupWitness")
class Witness:
    """Old backups hold its history, so every later release must still replay it."""

    def __init__(self) -> None:
        self._answer = ""

    @workflow.signal
    def answer(self, text: str) -> None:
        self._answer = text

    @workflow.run
    async def run(self) -> str:
        await workflow.wait_condition(lambda: bool(self._answer))
        return await workflow.execute_activity(reverse, self._answer, start_to_close_timeout=timedelta(seconds=30))


def _worker(client: Client) -> Worker:
    # With no cache there is no sticky queue, for which the next worker would have to wait.
    return Worker(
        client,
        task_queue=QUEUE,
        workflows=[Witness],
        activities=[reverse],
        workflow_runner=UnsandboxedWorkflowRunner(),
        max_cached_workflows=0,
    )


async def ensure_open(any_client: Client) -> None:
    """Its first task is run too: left waiting, it would look like a backlog that nobody polls."""
    try:
        async with asyncio.timeout(_PATIENCE_SECONDS):
            client = (await Site.open(await reconnect(any_client), Scope(NAMESPACE))).client
            handle = await eventually(lambda: unless(_start(client), RPCStatusCode.NOT_FOUND))
            if not await _is_waiting(handle):
                async with _worker(client):
                    await eventually(lambda: _is_waiting(handle))
    except (RPCError, TimeoutError, RuntimeError) as error:
        raise Unreachable(f"cannot open the workflow that proves a backup: {error or 'timed out'}") from None


async def finish(any_client: Client) -> str:
    """Call only on a copy. Returns what was proven."""
    client = derive(await reconnect(any_client), namespace=NAMESPACE)
    handle = client.get_workflow_handle(WORKFLOW_ID)
    seen = await unless(handle.describe(), RPCStatusCode.NOT_FOUND)
    if seen is None or seen.status is not WorkflowExecutionStatus.RUNNING:
        raise OpsError(f"the workflow {NAMESPACE}/{WORKFLOW_ID} should be open in the backup, but is not")
    challenge = secrets.token_hex(8)
    try:
        async with asyncio.timeout(_PATIENCE_SECONDS), _worker(client):
            await handle.signal(Witness.answer, challenge)
            result = await handle.result()
    except TimeoutError:
        raise OpsError(f"the workflow did not finish in {_PATIENCE_SECONDS} s") from None
    if result != challenge[::-1]:
        raise OpsError(f"the workflow returned {result!r}, not {challenge[::-1]!r}")
    return f"run {seen.run_id}, open since {seen.start_time:%Y-%m-%d %H:%M} UTC, took a signal and ran an activity"


async def _start(client: Client) -> WorkflowHandle[Witness, str]:
    return await client.start_workflow(
        Witness.run, id=WORKFLOW_ID, task_queue=QUEUE, id_conflict_policy=WorkflowIDConflictPolicy.USE_EXISTING
    )


async def _is_waiting(handle: WorkflowHandle[Witness, str]) -> bool:
    history = await handle.fetch_history()
    return any(event.event_type == EventType.EVENT_TYPE_WORKFLOW_TASK_COMPLETED for event in history.events)
