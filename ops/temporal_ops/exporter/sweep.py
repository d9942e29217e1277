"""One look at every queue: through the database where it can be read, otherwise through the API alone."""

import time
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress

import psycopg

from temporal_ops.adapters.queue_api import QueueApi, Throttled, together
from temporal_ops.core.backlog import QueueKey
from temporal_ops.core.endpoints import DatabaseLogin
from temporal_ops.core.queues import Worker, by_urgency
from temporal_ops.errors import OpsError, Refused, Unreachable
from temporal_ops.exporter.api_view import ApiView
from temporal_ops.exporter.report import Report, Scope
from temporal_ops.exporter.sql_view import SqlView


class Sweeper:
    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._sql, self._api = SqlView(scope), ApiView(scope)
        self._namespaces: dict[str, str] = {}
        self._problems: dict[str, int | None] = {}
        self._problems_counted = 0.0

    async def sweep(self, api: QueueApi, login: DatabaseLogin | None) -> Report:
        """Raises Unreachable when Temporal is down: the database's figures alone would look as if all were well."""
        await self._list_namespaces(api)
        workers = await _workers(api, self._namespaces)
        staffed = {key for key, heard in workers.items() if any(worker.alive for worker in heard)}
        report = await self._look(api, login, staffed)
        for queue in report.queues:
            queue.workers = workers.get(queue.key, ())
            if queue.key.task_type == "activity" and (survey := report.surveys.get(queue.key.namespace)):
                queue.running = survey.running(queue.key)
        report.queues.sort(key=by_urgency)
        await self._count_problems(api)
        report.reported_problems = self._problems
        return report

    async def _list_namespaces(self, api: QueueApi) -> None:
        try:
            found = await api.namespaces()
        except Throttled:
            if self._namespaces:
                return
            raise
        if unknown := [name for name in self._scope.namespaces if name not in found]:
            raise Refused(f"there is no namespace {unknown[0]}; there are: {', '.join(sorted(found))}")
        self._namespaces = {name: identity for name, identity in found.items() if self._scope.covers(name)}

    async def _look(self, api: QueueApi, login: DatabaseLogin | None, staffed: set[QueueKey]) -> Report:
        if login is None:
            return await self._api.sweep(api, self._namespaces, staffed)
        try:
            report = await self._sql.sweep(api, login, self._namespaces, staffed)
        except (OpsError, psycopg.Error) as error:
            report = await self._api.sweep(api, self._namespaces, staffed)
            report.blind_spots.insert(0, f"The database cannot be read: {str(error).splitlines()[0]}")
        else:
            # Should the database be lost, these must not vanish with it.
            self._api.remember(queue.key for queue in report.queues if queue.backlog.tasks)
        return report

    async def _count_problems(self, api: QueueApi) -> None:
        if time.time() - self._problems_counted >= self._scope.survey_every:
            self._problems, self._problems_counted = {}, time.time()
            with suppress(Unreachable):
                counts = await together(api.reported_problems(namespace) for namespace in self._namespaces)
                self._problems = dict(zip(self._namespaces, counts, strict=True))


async def _workers(api: QueueApi, namespaces: Iterable[str]) -> dict[QueueKey, list[Worker]]:
    workers = defaultdict(list)
    with suppress(Unreachable):
        for found in await together(api.workers(namespace) for namespace in namespaces):
            for key, worker in found:
                workers[key].append(worker)
    return workers
