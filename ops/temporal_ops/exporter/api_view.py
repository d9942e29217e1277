"""Sees the queues through the API alone: their names come from workers and from open workflows."""

import time
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from temporal_ops.adapters.queue_api import PAGE, OpenPage, QueueApi, together
from temporal_ops.core.backlog import Backlog, QueueKey
from temporal_ops.core.queues import Limits, Queue, Traffic
from temporal_ops.core.survey import Survey
from temporal_ops.errors import Unreachable
from temporal_ops.exporter.report import Report, Scope

# Describing a queue keeps it loaded, so an unused one is let go.
_FORGOTTEN_AFTER = 600.0
_NEEDS_SQL = (
    "Without the database, these are not seen: empty queues with no worker, whether fairness is on, "
    "where stranded tasks lie, and the database's health."
)


@dataclass
class _Memory:
    used: float
    traffic: Traffic | None = None
    described: float = 0.0


class ApiView:
    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._memory: dict[QueueKey, _Memory] = {}
        self._passes: dict[str, tuple[Survey, bytes]] = {}
        self._surveys: dict[str, Survey] = {}

    def remember(self, keys: Iterable[QueueKey]) -> None:
        now = time.time()
        for key in keys:
            if key.name and not key.internal:
                self._memory.setdefault(key, _Memory(now)).used = now

    async def sweep(self, api: QueueApi, namespaces: Collection[str], staffed: Collection[QueueKey]) -> Report:
        report = Report(time.time(), "api", sorted(namespaces), [], {}, blind_spots=[_NEEDS_SQL])
        self.remember(staffed)
        counted: dict[QueueKey, Backlog] = defaultdict(Backlog)
        whole = set()
        for namespace in report.namespaces:
            try:
                page, is_whole = await self._next_page(api, namespace)
            except Unreachable as error:
                self._surveys.pop(namespace, None)
                report.blind_spots.append(f"Only known queues of {namespace} are seen, and no tenants: {error}")
                continue
            if is_whole:
                whole.add(namespace)
                for task in page.waiting:
                    counted[task.queue].add(task.priority, task.tenant, task.since)
            else:
                report.blind_spots.append(
                    f"Not all open work in {namespace} was read (a sweep reads up to {PAGE:,} workflows). Tenants and "
                    "stranded tasks are not seen, and a queue with no worker is found only once its workflow is read."
                )
        self._memory = {
            key: memory
            for key, memory in self._memory.items()
            if key.namespace in namespaces and report.taken - memory.used < _FORGOTTEN_AFTER
        }
        turn = sorted(self._memory, key=lambda key: self._memory[key].described)[: self._scope.describes]
        await together(self._describe(api, key) for key in turn)
        report.surveys = {namespace: self._surveys[namespace] for namespace in namespaces if namespace in self._surveys}
        report.queues = [
            _queue(key, memory.traffic, counted[key] if key.namespace in whole else None, report.taken)
            for key, memory in self._memory.items()
            if memory.traffic
        ]
        return report

    async def _next_page(self, api: QueueApi, namespace: str) -> tuple[OpenPage, bool]:
        """Also says whether this one page holds everything that is open."""
        survey, token = self._passes.pop(namespace, (Survey(time.time()), b""))
        page = await api.open_page(namespace, token)
        for workflow in page.workflows:
            survey.add(workflow)
        for activity in page.standalone:
            survey.add_activity(namespace, activity)
        self.remember([*survey.progress, *survey.activities])
        if page.next_token:
            self._passes[namespace] = survey, page.next_token
        else:
            self._surveys[namespace] = survey
        return page, not token and not page.next_token and not page.missed and len(page.standalone) < PAGE

    async def _describe(self, api: QueueApi, key: QueueKey) -> None:
        memory = self._memory[key]
        memory.traffic, memory.described = await api.describe(key), time.time()
        if memory.traffic and (memory.traffic.tasks or memory.traffic.busy):
            memory.used = memory.described


def _queue(key: QueueKey, traffic: Traffic, counted: Backlog | None, now: float) -> Queue:
    """The workflows' own count is exact, where the server's doubles after a crash and misses stranded tasks."""
    if counted is None or (traffic.tasks and not counted.tasks):
        # The list of workflows can lag, so it is not trusted to overrule a backlog altogether.
        backlog = Backlog(priorities=dict(traffic.priorities))
        return Queue(key, backlog, tenants_known=False, traffic=traffic, limits=traffic.limits)
    queue = Queue(key, counted, traffic=traffic, limits=traffic.limits, stranded=0)
    # The server's count is cached for 5 s, and a task reaches its queue a moment after it is scheduled.
    if not traffic.tasks and not traffic.dispatch_rate and counted.total.age(now) > 10:
        # That count can also be lost in a crash, so only a poller that goes without proves anything.
        queue.stranded = counted.tasks if traffic.pollers and traffic.limits == Limits() else None
    return queue
