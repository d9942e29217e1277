"""Reads every task queue and its backlog from the main database, without loading any into the server.

A task's row outlives the task: it is deleted in batches, is written twice after a crash, and stays when its workflow
ends. So a row counts only if it lies above the saved ack level, is the first for its task, and its workflow still
waits for it.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

import farmhash
from psycopg.pq import TransactionStatus

from temporal_ops.adapters import stored
from temporal_ops.adapters.postgres import Connection
from temporal_ops.core.backlog import DEFAULT_PRIORITY, TASK_TYPES, QueueKey, StoredPartition

_BATCH = 5000
# The server hands out tasks from a window of 1,000. Past this many in a row that still wait, none has been handed out.
_TRUSTED_AFTER = 2000
_NORMAL_KINDS = (0, 1)
_STANDALONE_SCHEDULED = 1
_MANGLED = re.compile(r"/_sys/(?P<name>.+)/(?:(?P<version>[^/]*)[#:])?(?P<partition>\d+)", re.DOTALL)

_QUEUES = """
    SELECT n.name, q.fair, q.task_queue_id, q.range_id, q.data
    FROM (SELECT false AS fair, * FROM task_queues UNION ALL SELECT true, * FROM task_queues_v2) q
    JOIN namespaces n ON n.id = substring(q.task_queue_id FOR 16)
"""
_TASKS = {
    False: """SELECT task_queue_id, 0, task_id, data FROM tasks
              WHERE task_queue_id = ANY(%b) ORDER BY range_hash, task_queue_id, task_id""",
    True: """SELECT task_queue_id, pass, task_id, data FROM tasks_v2
             WHERE task_queue_id = ANY(%b) ORDER BY range_hash, task_queue_id, pass, task_id""",
}
# Subqueries rather than joins: whatever the statistics say, a task costs two index look-ups at most.
_OWNERS = """
    SELECT CASE
        WHEN t.owner = 'standalone'
        THEN (SELECT s.data FROM chasm_node_maps s
              WHERE (s.shard_id, s.namespace_id, s.workflow_id, s.run_id, s.chasm_path)
                  = (t.shard, t.namespace, t.workflow, t.run, ''::bytea))
        WHEN (SELECT c.run_id = t.run AND c.state IN (1, 2) FROM current_executions c
              WHERE (c.shard_id, c.namespace_id, c.workflow_id) = (t.shard, t.namespace, t.workflow)) IS NOT TRUE
        THEN NULL
        WHEN t.owner = 'workflow'
        THEN (SELECT e.data FROM executions e
              WHERE (e.shard_id, e.namespace_id, e.workflow_id, e.run_id) = (t.shard, t.namespace, t.workflow, t.run))
        ELSE (SELECT a.data FROM activity_info_maps a
              WHERE (a.shard_id, a.namespace_id, a.workflow_id, a.run_id, a.schedule_id)
                  = (t.shard, t.namespace, t.workflow, t.run, t.event))
    END
    FROM unnest(%b::text[], %b::int[], %b::bytea[], %b::text[], %b::bytea[], %b::bigint[])
        WITH ORDINALITY AS t(owner, shard, namespace, workflow, run, event, position)
    ORDER BY position
"""


@dataclass(slots=True)
class _Subqueue:
    """One priority level of a stored partition."""

    partition: StoredPartition
    namespace_id: bytes
    priority: int
    ack_level: tuple[int, int]
    waiting_in_a_row: int = 0


class _Row(NamedTuple):
    subqueue: _Subqueue
    task: Any
    owner: str
    """What the task was written for: `workflow`, `activity` or `standalone`."""
    execution: Any
    """Has the `workflow_id` and `run_id` under which the owner is stored."""


def _row(subqueue: _Subqueue, data: bytes) -> _Row:
    task = stored.task_row(data).task
    if task.component:
        return _Row(subqueue, task, "standalone", stored.component(task.component))
    return _Row(subqueue, task, subqueue.partition.queue.task_type, task)


def read_partitions(
    connection: Connection,
    only: Callable[[QueueKey], bool] = lambda key: True,
    where: Callable[[StoredPartition], bool] = lambda partition: True,
) -> list[StoredPartition]:
    """Every partition of every queue but the sticky ones, empty or not. The filters spare reading the others' tasks."""
    with snapshot(connection) as now:
        partitions, subqueues = _read_queues(connection, lambda each: only(each.queue) and where(each))
        [(shards,)] = connection.execute("SELECT coalesce(max(shard_id), 1) FROM shards")
        counted: set[int] = set()
        for fair, by_id in subqueues.items():
            for rows in _unacknowledged(connection, fair, by_id):
                for (subqueue, task, _, execution), since in _still_waiting(connection, rows, shards, now):
                    # A hash, to keep a million of them small.
                    identity = hash((execution.run_id, task.event_id))
                    if identity not in counted:
                        counted.add(identity)
                        tenant = stored.text(task.priority.fairness_key)
                        subqueue.partition.backlog.add(subqueue.priority, tenant, since)
    return partitions


@contextmanager
def snapshot(connection: Connection) -> Iterator[float]:
    """A transaction that sees one moment, which it yields. Inside the caller's own, that one's isolation holds."""
    outermost = connection.info.transaction_status == TransactionStatus.IDLE
    with connection.transaction():
        if outermost:
            connection.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        # LOCAL, because behind a pooler the session is shared with the servers.
        connection.execute("SET LOCAL jit = off; SET LOCAL lock_timeout = '5s'; SET LOCAL statement_timeout = '2min'")
        [(now,)] = connection.execute("SELECT extract(epoch FROM clock_timestamp())::float8")
        yield now


def split_name(stored_name: str) -> tuple[str, int, str]:
    """The queue, partition and worker version that a stored name stands for."""
    if mangled := _MANGLED.fullmatch(stored_name):
        return mangled["name"], int(mangled["partition"]), mangled["version"] or ""
    return stored_name, 0, ""


def subqueue_id(queue_id: bytes, index: int) -> bytes:
    """The task tables' key: past the first subqueue, a flag on the type byte and the index as a varint."""
    if index == 0:
        return queue_id
    varint = bytes([index]) if index < 0x80 else bytes([index & 0x7F | 0x80, index >> 7])
    return queue_id[:-1] + bytes([queue_id[-1] | 0x80]) + varint


def _read_queues(
    connection: Connection, wanted: Callable[[StoredPartition], bool]
) -> tuple[list[StoredPartition], dict[bool, dict[bytes, _Subqueue]]]:
    partitions = []
    subqueues: dict[bool, dict[bytes, _Subqueue]] = {False: {}, True: {}}
    for namespace, fair, queue_id, lease, data in connection.execute(_QUEUES, binary=True):
        info = stored.queue(data)
        if info.kind not in _NORMAL_KINDS or queue_id[-1] not in TASK_TYPES:
            continue
        name, number, version = split_name(stored.text(queue_id[16:-1]))
        key = QueueKey(namespace, name, TASK_TYPES[queue_id[-1]])
        partition = StoredPartition(key, number, fair, version, lease, stored.seconds(info.written))
        if not wanted(partition):
            continue
        partition.minds_other = bool(info.other_has_tasks)
        partitions.append(partition)
        for index, (priority, ack_level) in enumerate(_levels(info, fair)):
            subqueues[fair][subqueue_id(queue_id, index)] = _Subqueue(partition, queue_id[:16], priority, ack_level)
    return partitions, subqueues


def _levels(info: Any, fair: bool) -> list[tuple[int, tuple[int, int]]]:
    """Each subqueue's priority and ack level. The old matcher saves no subqueues."""
    return [
        (
            each.priority.key or DEFAULT_PRIORITY,
            (each.fair_ack_level.task_pass, each.fair_ack_level.task_id) if fair else (0, each.ack_level),
        )
        for each in info.subqueues
    ] or [(DEFAULT_PRIORITY, (0, info.ack_level))]


def _unacknowledged(connection: Connection, fair: bool, subqueues: dict[bytes, _Subqueue]) -> Iterator[list[_Row]]:
    """Batches of the rows above their ack level, each subqueue's in the order of dispatch."""
    if not subqueues:
        return
    with connection.cursor("waiting_tasks", binary=True) as cursor:
        cursor.execute(_TASKS[fair], [list(subqueues)])
        while batch := cursor.fetchmany(_BATCH):
            yield [
                _row(subqueue, data)
                for queue_id, task_pass, task_id, data in batch
                if (subqueue := subqueues.get(queue_id)) and (task_pass, task_id) > subqueue.ack_level
            ]


def _still_waiting(connection: Connection, rows: list[_Row], shards: int, now: float) -> Iterator[tuple[_Row, float]]:
    """The rows whose task has yet to start, each with the time since when it waits."""
    doubtful = []
    for row in rows:
        if 0 < row.task.expires.seconds < now:
            continue
        if row.subqueue.waiting_in_a_row >= _TRUSTED_AFTER:
            yield row, stored.seconds(row.task.created)
        else:
            doubtful.append(row)
    if not doubtful:
        return
    columns = [list(column) for column in zip(*(_owner_key(row, shards) for row in doubtful), strict=True)]
    for row, (owner,) in zip(doubtful, connection.execute(_OWNERS, columns, binary=True).fetchall(), strict=True):
        if owner and (since := _waits_since(row, owner, now)):
            row.subqueue.waiting_in_a_row += 1
            yield row, since
        else:
            row.subqueue.waiting_in_a_row = 0


def _owner_key(row: _Row, shards: int) -> tuple[str, int, bytes, str, bytes, int]:
    execution = row.execution
    # The task names its shard, except for a standalone activity; this is the server's formula.
    shard = row.task.clock.shard or (
        farmhash.Fingerprint32(execution.namespace_id + b"_" + execution.workflow_id) % shards + 1
    )
    run_id = bytes.fromhex(execution.run_id.decode().replace("-", ""))
    return row.owner, shard, row.subqueue.namespace_id, stored.text(execution.workflow_id), run_id, row.task.event_id


def _waits_since(row: _Row, owner: bytes, now: float) -> float | None:
    task = row.task
    if row.owner == "standalone":
        return stored.seconds(task.created) if stored.standalone(owner).status == _STANDALONE_SCHEDULED else None
    pending = stored.activity(owner) if row.owner == "activity" else stored.workflow(owner)
    # Pausing or resetting changes the stamp, and the server then drops the older task.
    if (pending.event_id, pending.stamp, pending.started_event_id) != (task.event_id, task.stamp, 0):
        return None
    scheduled = stored.seconds(pending.scheduled)
    backing_off = pending.attempt > 1 and scheduled > now
    return None if backing_off else scheduled
