"""Reads open workflows and queue settings from the main database."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any
from uuid import UUID

from temporalio.api.taskqueue.v1 import TaskQueueConfig

from temporal_ops.adapters import stored
from temporal_ops.adapters.backlog import snapshot
from temporal_ops.adapters.postgres import Connection
from temporal_ops.adapters.queue_api import configured_limits
from temporal_ops.core.backlog import TASK_TYPES, QueueKey
from temporal_ops.core.queues import Limits
from temporal_ops.core.survey import OpenWorkflow, PendingActivity

# A place in current_executions: shard, namespace id and workflow id.
Bookmark = tuple[int, bytes, str]
BEGINNING: Bookmark = (0, b"", "")

_PAGE = 2000
# Closed workflows count towards a page too, so that one costs the same however few are open.
_PAGE_END = f"""
    SELECT shard_id, namespace_id, workflow_id FROM current_executions
    WHERE (shard_id, namespace_id, workflow_id) > (%s, %s, %s) ORDER BY 1, 2, 3 OFFSET {_PAGE} LIMIT 1
"""
_END: Bookmark = (2**31 - 1, b"", "")
# OFFSET 0 keeps each lateral subquery an index look-up.
_OPEN = """
    SELECT n.name, c.workflow_id, c.run_id, owned.*
    FROM current_executions c JOIN namespaces n ON n.id = c.namespace_id,
    LATERAL (SELECT {columns} FROM {table} t
             WHERE (t.shard_id, t.namespace_id, t.workflow_id, t.run_id)
                 = (c.shard_id, c.namespace_id, c.workflow_id, c.run_id) OFFSET 0) owned
    WHERE c.state IN (1, 2)
      AND (c.shard_id, c.namespace_id, c.workflow_id) > (%s, %s, %s)
      AND (c.shard_id, c.namespace_id, c.workflow_id) <= (%s, %s, %s)
"""
_WORKFLOWS = _OPEN.format(columns="t.next_event_id - 1, t.data", table="executions")
_ACTIVITIES = _OPEN.format(columns="t.data", table="activity_info_maps")
_SETTINGS = (
    "SELECT n.name, u.task_queue_name, u.data FROM task_queue_user_data u JOIN namespaces n ON n.id = u.namespace_id"
)
# A process that was restarted leaves its last row behind, so only the newest at each address counts.
_MATCHING_STARTED = """
    SELECT extract(epoch FROM min(session_start))::float8 FROM (
        SELECT DISTINCT ON (rpc_address, rpc_port) session_start FROM cluster_membership
        WHERE role = 3 AND last_heartbeat > (now() AT TIME ZONE 'UTC') - interval '1 minute'
        ORDER BY rpc_address, rpc_port, session_start DESC) AS live
"""


def read_open_workflows(connection: Connection, after: Bookmark) -> tuple[list[OpenWorkflow], Bookmark | None]:
    """One page, and where the next begins, if there is one."""
    with snapshot(connection):
        end = connection.execute(_PAGE_END, after).fetchone()
        bounds = (*after, *(end or _END))
        activities = defaultdict(list)
        for _, _, run_id, data in connection.cursor().stream(_ACTIVITIES, bounds, binary=True):
            if not (activity := stored.activity(data)).paused:
                activities[run_id].append(_pending(activity))
        workflows = [
            _open(namespace, workflow_id, events, stored.workflow(data), activities[run_id])
            for namespace, workflow_id, run_id, events, data in connection.cursor().stream(
                _WORKFLOWS, bounds, binary=True
            )
        ]
    # Standalone activities and other executions without a history share these tables.
    return [workflow for workflow in workflows if workflow.queue], end


def _open(namespace: str, workflow_id: str, events: int, info: Any, activities: list[PendingActivity]) -> OpenWorkflow:
    return OpenWorkflow(
        namespace=namespace,
        id=workflow_id,
        type=stored.text(info.type),
        queue=stored.text(info.queue),
        updated=stored.seconds(info.updated),
        events=events,
        size=info.history.bytes,
        task_attempt=info.attempt,
        activities=activities,
    )


def _pending(activity: Any) -> PendingActivity:
    return PendingActivity(
        queue=stored.text(activity.queue),
        type=stored.text(activity.type.name),
        attempt=activity.attempt,
        timeout=stored.seconds(activity.timeout),
        started=stored.seconds(activity.started) if activity.started_event_id else None,
    )


def read_limits(connection: Connection) -> Iterator[tuple[QueueKey, Limits]]:
    """The rate limits that were set through the API."""
    for namespace, name, data in connection.execute(_SETTINGS, binary=True):
        for entry in stored.user_data(data).per_type:
            if entry.task_type in TASK_TYPES:
                config = TaskQueueConfig.FromString(entry.settings.config)
                yield QueueKey(namespace, name, TASK_TYPES[entry.task_type]), configured_limits(config)


def read_namespace_ids(connection: Connection) -> set[str]:
    return {str(UUID(bytes=raw)) for (raw,) in connection.execute("SELECT id FROM namespaces")}


def matching_started(connection: Connection) -> float:
    """When the longest-running matching service began. A queue saved before then is not loaded."""
    [(started,)] = connection.execute(_MATCHING_STARTED)
    return started or 0.0
