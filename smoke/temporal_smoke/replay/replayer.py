"""Replays one history, and says where it breaks. This runs in processes of its own, with the user's code."""

import asyncio
import functools
import os
import re
import signal
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from temporalio.api.failure.v1 import Failure
from temporalio.api.history.v1 import History
from temporalio.bridge.proto.workflow_activation import WorkflowActivation
from temporalio.bridge.proto.workflow_completion import WorkflowActivationCompletion
from temporalio.client import WorkflowHistory
from temporalio.converter import DataConverter
from temporalio.worker import (
    Replayer,
    UnsandboxedWorkflowRunner,
    WorkflowInstance,
    WorkflowInstanceDetails,
    WorkflowRunner,
)
from temporalio.worker.workflow_sandbox import SandboxedWorkflowRunner

from temporal_smoke.expectations import RESERVED
from temporal_smoke.replay.application import Application
from temporal_smoke.replay.histories import type_of
from temporal_smoke.results import explain
from temporal_smoke.site import quiet_runtime


def prepare_process() -> None:
    # Standard output is for the report, and Ctrl-C for the parent.
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    signal.signal(signal.SIGINT, signal.SIG_IGN)


def workflow_types(application: Application) -> list[str | None]:
    workflows, _ = _imported(application)
    return list(workflows)


def replay(application: Application, namespace: str, workflow_id: str, serialized: bytes) -> str | None:
    """Where and why the history breaks, or None."""
    history = WorkflowHistory(workflow_id, History.FromString(serialized).events)
    workflows, converter = _imported(application)
    trail = _Trail(_runner(application))
    replayer = Replayer(
        workflows=[workflows.get(type_of(history)) or workflows[None]],
        workflow_runner=trail,
        data_converter=converter,
        namespace=namespace,
        build_id=RESERVED,
        runtime=quiet_runtime(),
        # Code that never yields would otherwise be waited for without end.
        disable_safe_workflow_eviction=True,
    )
    try:
        failure = asyncio.run(replayer.replay_workflow(history, raise_on_replay_failure=False)).replay_failure
    except RuntimeError as error:
        return explain(error)
    return _describe(history, failure, trail) if failure else None


@functools.cache
def _imported(application: Application) -> tuple[dict[str | None, type], DataConverter]:
    return application.workflows(), application.converter()


def _runner(application: Application) -> WorkflowRunner:
    return SandboxedWorkflowRunner() if application.sandboxed else UnsandboxedWorkflowRunner()


@dataclass
class _Trail(WorkflowRunner):
    """Notes how far the code got. The SDK's own error does not always say."""

    inner: WorkflowRunner
    event_id: int = 1
    failure: Failure | None = None

    def prepare_workflow(self, defn: Any) -> None:
        self.inner.prepare_workflow(defn)

    def create_instance(self, det: WorkflowInstanceDetails) -> WorkflowInstance:
        instance = self.inner.create_instance(det)
        instance.activate = functools.partial(self._activate, instance.activate)  # type: ignore[method-assign]
        return instance

    def _activate(
        self, activate: Callable[[WorkflowActivation], WorkflowActivationCompletion], act: WorkflowActivation
    ) -> WorkflowActivationCompletion:
        self.event_id = max(self.event_id, act.history_length)
        completion = activate(act)
        if completion.HasField("failed") and self.failure is None:
            self.failure = completion.failed.failure
        return completion


def _describe(history: WorkflowHistory, error: Exception, trail: _Trail) -> str:
    if failure := trail.failure:
        why = f"{failure.application_failure_info.type or 'Error'}: {failure.message}"
        if frames := re.findall(r'File "((?!.*/temporalio/).*)", line (\d+)', failure.stack_trace):
            why += " ({}:{})".format(*frames[-1])
    else:
        # The SDK hands over a dump of its Rust structure.
        inner = re.search(r'message: "((?:[^"\\]|\\.)*)"', str(error))
        why = inner[1] if inner else str(error)
    if "Unknown payload encoding" in str(error):
        why += "; name the application's data converter with --converter"
    named = re.search(r"HistoryEvent\(id: (\d+)", why)
    where = f"at event {named[1]}" if named else f"in the workflow task at event {trail.event_id}"
    return f"{where} of {len(history.events)}: {' '.join(why.split())}"
