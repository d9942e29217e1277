"""What `queues`, `doctor` and `exporter` share: the way to the database, and sweeps that outlive an outage."""

import os
import time
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack

from pydantic import ValidationError

from temporal_ops.adapters import backlog, database_health, postgres
from temporal_ops.adapters.queue_api import QueueApi, Throttled
from temporal_ops.core.endpoints import DatabaseLogin
from temporal_ops.core.health import DatabaseHealth
from temporal_ops.errors import Refused, Unreachable
from temporal_ops.exporter.report import Report, Scope
from temporal_ops.exporter.sweep import Sweeper
from temporal_ops.flows.access import Access
from temporal_ops.spec.database import ExternalDatabase

Opener = Callable[[], AbstractAsyncContextManager[Access]]

_PREFIX = "TEMPORAL_OPS_DATABASE_"
# A new connection reads the certificates again.
_CONNECTION_SECONDS = 600


def database_from_environment() -> DatabaseLogin | None:
    given = {name.removeprefix(_PREFIX): value for name, value in os.environ.items() if name.startswith(_PREFIX)}
    if not given.get("HOST"):
        return None

    def chosen(**variables: str) -> dict[str, str]:
        return {key: given[name] for key, name in variables.items() if given.get(name)}

    settings = {
        "user": "temporal_monitor",
        **chosen(host="HOST", port="PORT", user="USER", tls="TLS", caFile="CA_FILE"),
        "password": chosen(file="PASSWORD_FILE") or {"env": f"{_PREFIX}PASSWORD"},
        "databases": chosen(main="MAIN", visibility="VISIBILITY"),
    }
    try:
        database = ExternalDatabase.model_validate(settings)
    except ValidationError as error:
        first = error.errors()[0]
        raise Refused(f"{_PREFIX}{str(first['loc'][-1]).upper()}: {first['msg']}") from None
    return DatabaseLogin.external(database, database.password.read())


def read_database_health(login: DatabaseLogin) -> DatabaseHealth:
    with (
        postgres.connect(login) as main,
        postgres.connect(login, "visibility") as visibility,
        backlog.snapshot(main),
        backlog.snapshot(visibility),
    ):
        return database_health.read_health(main, visibility)


class Watcher:
    """Sweeps a cluster, connecting again whenever it must."""

    def __init__(self, opener: Opener, scope: Scope, rate: float, *, api_only: bool) -> None:
        self._opener, self._rate, self._api_only = opener, rate, api_only
        self._sweeper = Sweeper(scope)
        self._connection = AsyncExitStack()
        self._opened = 0.0
        self.api: QueueApi | None = None
        self.access: Access | None = None
        """The latest, kept through an outage."""

    @property
    def database(self) -> DatabaseLogin | None:
        if self._api_only:
            return None
        return database_from_environment() or (self.access.database if self.access else None)

    async def connect(self) -> QueueApi:
        if self.api is None or time.monotonic() - self._opened > _CONNECTION_SECONDS:
            await self.aclose()
            self.access = await self._connection.enter_async_context(self._opener())
            self.api, self._opened = QueueApi(self.access.client, self._rate), time.monotonic()
        return self.api

    async def sweep(self) -> Report:
        api = await self.connect()
        try:
            return await self._sweeper.sweep(api, self.database)
        except Unreachable as error:
            if not isinstance(error, Throttled):
                self._opened = float("-inf")
            raise

    async def aclose(self) -> None:
        self.api = None
        await self._connection.aclose()
