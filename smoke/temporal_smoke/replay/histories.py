"""Histories sampled from a cluster or read from a folder."""

import json
import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from temporalio.api.enums.v1 import EventType
from temporalio.client import Client, WorkflowExecution, WorkflowHistory

from temporal_smoke.results import CannotRun

T = TypeVar("T")

_MOST_LISTED = 10_000
_ENDINGS = {
    EventType.EVENT_TYPE_WORKFLOW_EXECUTION_COMPLETED,
    EventType.EVENT_TYPE_WORKFLOW_EXECUTION_FAILED,
    EventType.EVENT_TYPE_WORKFLOW_EXECUTION_TIMED_OUT,
    EventType.EVENT_TYPE_WORKFLOW_EXECUTION_CANCELED,
    EventType.EVENT_TYPE_WORKFLOW_EXECUTION_TERMINATED,
    EventType.EVENT_TYPE_WORKFLOW_EXECUTION_CONTINUED_AS_NEW,
}
OPEN, CLOSED = "ExecutionStatus = 'Running'", "ExecutionStatus != 'Running'"


def type_of(history: WorkflowHistory) -> str:
    return history.events[0].workflow_execution_started_event_attributes.workflow_type.name


def is_open(history: WorkflowHistory) -> bool:
    return history.events[-1].event_type not in _ENDINGS


def has_run_code(history: WorkflowHistory) -> bool:
    return any(event.event_type == EventType.EVENT_TYPE_WORKFLOW_TASK_COMPLETED for event in history.events)


def spread(items: Sequence[T], count: int) -> list[T]:
    """`count` of the items, evenly spaced, from the last one back to the first."""
    if len(items) <= count:
        return list(items)
    step = (len(items) - 1) / max(count - 1, 1)
    return [items[-1 - round(place * step)] for place in range(count)]


async def list_runs(
    client: Client, conditions: Sequence[str], wanted: str | None, named: Collection[str | None]
) -> list[WorkflowExecution]:
    """The runs of one type, newest first. None stands for every type that is not `named`."""
    names, operator = ([name for name in named if name], "!=") if wanted is None else ([wanted], "=")
    # The server's stores do not agree on how to escape, so an odd name is left to the test below.
    by_type = [f"WorkflowType {operator} '{name}'" for name in names if re.fullmatch(r"[\w .:/-]+", name)]
    query = " AND ".join(f"({condition})" for condition in (*conditions, *by_type))
    return [
        run
        async for run in client.list_workflows(query, limit=_MOST_LISTED)
        if (run.workflow_type if run.workflow_type in named else None) == wanted
    ]


def file_name(history: WorkflowHistory, run_id: str) -> str:
    return f"{re.sub(r'[^A-Za-z0-9_-]', '_', type_of(history))[:100]}-{run_id}.json"


def files_in(folder: Path) -> list[Path]:
    # Hidden files are an editor's or an operating system's.
    files = sorted(
        file
        for file in folder.rglob("*.[jJ][sS][oO][nN]")
        if not any(part.startswith(".") for part in file.relative_to(folder).parts)
    )
    if not files:
        raise CannotRun(f"{folder} holds no .json history; save some with `temporal-ops replay --save`")
    return files


def read(file: Path) -> WorkflowHistory:
    """In the format of `temporal workflow show --output json` and of the Web UI's download."""
    try:
        history = WorkflowHistory.from_json(file.stem, json.loads(file.read_bytes()))
        if not (history.events and type_of(history)):
            raise ValueError("it does not begin with a WorkflowExecutionStarted event")
    except Exception as error:  # The JSON, SDK and protobuf parsers share no error type.
        raise CannotRun(f"{file} is not a workflow history: {error}") from None
    started = history.events[0].workflow_execution_started_event_attributes
    return replace(history, workflow_id=started.workflow_id or file.stem)
