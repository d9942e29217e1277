"""Sees the queues through the database, and asks the server only about those that it has loaded anyway."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from temporal_ops.adapters import backlog, open_work, postgres
from temporal_ops.adapters.queue_api import QueueApi, together
from temporal_ops.core import queues
from temporal_ops.core.backlog import QueueKey, StoredPartition, merged
from temporal_ops.core.endpoints import DatabaseLogin
from temporal_ops.core.queues import Limits, Queue, Traffic
from temporal_ops.core.survey import Survey
from temporal_ops.errors import OpsError, Unreachable
from temporal_ops.exporter.report import Report, Scope

# A queue that hands out a backlog is saved every minute; one that is left alone is unloaded after five.
_RECENT = 120.0
# Finding stranded tasks can wait, so few of a sweep's calls go to it.
_PARTITION_CHECKS = 50
_PARTITIONS_KEPT = 60.0


@dataclass
class _Memory:
    """What earlier sweeps learnt about one queue."""

    state: tuple[int, int] | None = None
    """Its leases and its tasks. A change means that the server has loaded the queue."""
    changed: bool = False
    traffic: Traffic | None = None
    described: float = 0.0
    write_partitions: int | None = None
    partitions_checked: float = 0.0
    stranded: Sequence[StoredPartition] | None = None


@dataclass(frozen=True)
class _Tables:
    partitions: dict[QueueKey, list[StoredPartition]]
    limits: dict[QueueKey, Limits]
    matching_started: float


class SqlView:
    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._memory: dict[QueueKey, _Memory] = {}
        self._survey: Survey | None = None
        self._pass: tuple[Survey, open_work.Bookmark] | None = None

    async def sweep(
        self, api: QueueApi, login: DatabaseLogin, namespaces: Mapping[str, str], staffed: Collection[QueueKey]
    ) -> Report:
        """`staffed` are the queues that a living worker names in its heartbeat."""
        taken = time.time()
        tables = await asyncio.to_thread(self._read, login, namespaces)
        self._memory = {key: self._memory.get(key) or _Memory() for key in tables.partitions}
        for key, partitions in tables.partitions.items():
            _notice_change(self._memory[key], partitions, max(taken - _RECENT, tables.matching_started))
        surveys = dict.fromkeys(namespaces, self._survey) if self._survey else {}
        report = Report(taken, "sql", sorted(namespaces), [], surveys)
        awake = {key for key in tables.partitions if key in staffed or self._awake(key, tables, taken)}
        try:
            awake |= await self._check_partitions(api, tables, taken)
            turn = sorted(awake, key=lambda key: self._memory[key].described)[: self._scope.describes]
            await together(self._describe(api, key, tables) for key in turn)
        except Unreachable as error:
            # The backlog matters most when the server is struggling, and it came from the database.
            report.blind_spots.append(f"Pollers and rates may be missing or old. {error}")
        if not self._survey:
            report.blind_spots.append("Running activities and large histories: not all open workflows are read yet.")
        report.queues = [self._queue(key, tables, key in awake) for key in tables.partitions]
        return report

    def _read(self, login: DatabaseLogin, namespaces: Mapping[str, str]) -> _Tables:
        def wanted(key: QueueKey) -> bool:
            # Nexus tasks are never stored.
            return key.namespace in namespaces and not key.internal and key.task_type != "nexus"

        with postgres.connect(login) as connection:
            with backlog.snapshot(connection):
                if not open_work.read_namespace_ids(connection).issuperset(namespaces.values()):
                    raise OpsError(f"the database at {login.host}:{login.port} is not this Temporal's")
                partitions = defaultdict(list)
                for partition in backlog.read_partitions(connection, wanted):
                    partitions[partition.queue].append(partition)
                limits, started = dict(open_work.read_limits(connection)), open_work.matching_started(connection)
            self._advance_survey(connection)
        return _Tables(partitions, limits, started)

    def _advance_survey(self, connection: postgres.Connection) -> None:
        now = time.time()
        if not self._pass and (not self._survey or now - self._survey.began >= self._scope.survey_every):
            self._pass = Survey(now), open_work.BEGINNING
        while self._pass and time.time() - now < self._scope.survey_seconds:
            survey, bookmark = self._pass
            workflows, following = open_work.read_open_workflows(connection, bookmark)
            for workflow in workflows:
                survey.add(workflow)
            self._pass = (survey, following) if following else None
            if not following:
                self._survey = survey

    def _awake(self, key: QueueKey, tables: _Tables, now: float) -> bool:
        memory, partitions = self._memory[key], tables.partitions[key]
        if memory.changed or (self._scope.wake_waiting and any(each.backlog.tasks for each in partitions)):
            return True
        if _never_loaded(partitions, tables):
            return False
        # Tasks that go straight to a waiting worker leave no trace in the queue's rows.
        moving = self._survey is not None and self._survey.progress.get(key, 0) > now - _RECENT
        return moving or (memory.traffic is not None and memory.traffic.busy)

    async def _check_partitions(self, api: QueueApi, tables: _Tables, now: float) -> set[QueueKey]:
        """Learn which partitions are in use. Returns the queues where only the server's count can settle it."""

        async def check(key: QueueKey) -> None:
            memory, count = self._memory[key], await api.write_partitions(key)
            if count != memory.write_partitions:
                memory.stranded = None
            memory.write_partitions, memory.partitions_checked = count, now

        def unsettled(key: QueueKey) -> bool:
            memory = self._memory[key]
            if memory.stranded is not None or not memory.write_partitions:
                return False
            return bool(queues.maybe_unread(tables.partitions[key], memory.write_partitions))

        spread = [key for key, partitions in tables.partitions.items() if queues.maybe_unread(partitions, 1)]
        due = [key for key in spread if now - self._memory[key].partitions_checked > _PARTITIONS_KEPT]
        due.sort(key=lambda key: self._memory[key].partitions_checked)
        await together(check(key) for key in due[: None if self._scope.wake_waiting else _PARTITION_CHECKS])
        return set(filter(unsettled, spread))

    async def _describe(self, api: QueueApi, key: QueueKey, tables: _Tables) -> None:
        memory = self._memory[key]
        memory.traffic = await api.describe(key)
        memory.described, memory.changed = time.time(), False
        if memory.traffic and memory.write_partitions:
            memory.stranded = queues.stranded(
                tables.partitions[key], memory.write_partitions, memory.traffic.tasks, tables.matching_started
            )

    def _queue(self, key: QueueKey, tables: _Tables, awake: bool) -> Queue:
        memory, partitions = self._memory[key], tables.partitions[key]
        queue = Queue(key, merged(each.backlog for each in partitions), limits=tables.limits.get(key, Limits()))
        suspects = queues.maybe_unread(partitions, memory.write_partitions or 1)
        if not awake:
            # Any poller would take a task that is on offer, and that would have woken the queue.
            on_offer = any(each.backlog.tasks and not each.version and each not in suspects for each in partitions)
            paused = 0 in (queue.limits.queue, queue.limits.per_tenant)
            if _never_loaded(partitions, tables) or (on_offer and not paused):
                queue.traffic = Traffic(limits=queue.limits)
        elif memory.traffic and time.time() - memory.described < _RECENT:
            queue.traffic, queue.limits = memory.traffic, memory.traffic.limits
        queue.unfair = queues.queued_unfairly(partitions)
        stranded = memory.stranded if suspects else ()
        if stranded is not None:
            queue.stranded = sum(each.backlog.tasks for each in stranded)
            queue.stranded_in = [queues.place(each) for each in stranded]
        return queue


def _notice_change(memory: _Memory, partitions: Sequence[StoredPartition], recently: float) -> None:
    state = sum(each.lease for each in partitions), sum(each.backlog.tasks for each in partitions)
    if memory.state is None:
        memory.changed = max(each.written for each in partitions) > recently
    elif state != memory.state:
        memory.changed = True
    memory.state = state


def _never_loaded(partitions: Sequence[StoredPartition], tables: _Tables) -> bool:
    """A server saves each partition as it loads it, and any poll would have made it load one."""
    return max(each.written for each in partitions) < tables.matching_started
