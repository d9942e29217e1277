"""What the databases show before, during and after a schema change."""

import threading
import time
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field

import psycopg
from psycopg import sql

from temporal_ops.adapters import postgres
from temporal_ops.core.endpoints import DatabaseLogin
from temporal_ops.core.releases import STORES, Store
from temporal_ops.core.upgrade_effects import TableSize
from temporal_ops.core.upgrade_path import has_schemas
from temporal_ops.core.upgrade_report import Lock
from temporal_ops.errors import Unreachable

_SAMPLE_SECONDS = 0.05
_HISTORY_DEAD_LETTERS = 2
_BLOCKS = {"AccessExclusiveLock": "reads and writes", "ShareLock": "writes"}
_HERE = "(SELECT oid FROM pg_database WHERE datname = current_database())"


def table_sizes(login: DatabaseLogin) -> dict[str, TableSize]:
    sizes: dict[str, TableSize] = {}
    for store in STORES:
        with postgres.connect(login, store) as connection:
            # Asking for a size waits for the table's lock, so a table that is being rewritten is left out.
            rows = connection.execute(
                "SELECT pg_class.relname, greatest(n_live_tup, reltuples)::bigint, pg_total_relation_size(relid)"
                " FROM pg_stat_user_tables JOIN pg_class ON pg_class.oid = relid WHERE relid NOT IN"
                f" (SELECT relation FROM pg_locks WHERE mode = 'AccessExclusiveLock' AND database = {_HERE}"
                " AND relation IS NOT NULL)"
            )
            sizes |= {name: TableSize(count, size) for name, count, size in rows}
    return sizes


def running_migrations(login: DatabaseLogin) -> list[int]:
    """Sessions that are changing a schema, or are between two such statements.

    PostgreSQL carries on with a statement whose client was killed, and the schema tool takes no lock.
    """
    with postgres.connect(login) as connection:
        rows = connection.execute(
            r"SELECT pid FROM pg_stat_activity WHERE datname = ANY(%s) AND query ~* '^\s*(ALTER|CREATE|DROP|DO)\s'"
            " AND (state = 'active' OR state_change > now() - interval '2 seconds')",
            [[login.databases.main, login.databases.visibility]],
        )
        return [pid for (pid,) in rows]


def transactions_on(login: DatabaseLogin, store: Store, table: str) -> set[tuple[int, str]]:
    """The process and transaction of each client that has the table open. Autovacuum gives way by itself."""
    with postgres.connect(login, store) as connection:
        return set(
            connection.execute(
                "SELECT pid, virtualtransaction FROM pg_locks JOIN pg_stat_activity USING (pid)"
                f" WHERE granted AND database = {_HERE} AND relation = to_regclass(%s) AND usename IS NOT NULL",
                [table],
            )
        )


def rebuild_invalid_indexes(login: DatabaseLogin) -> list[str]:
    """A concurrent build that fails leaves an index that no query uses, and the schema tool's next run skips it."""
    with postgres.connect(login, "visibility") as connection:
        rows = connection.execute(
            "SELECT relname FROM pg_index JOIN pg_class ON pg_class.oid = indexrelid"
            " WHERE NOT indisvalid AND indrelid = 'executions_visibility'::regclass"
            # The rest are somebody else's, or the drafts of a rebuild.
            " AND relname ~ '^by_' AND relname !~ '_(spare|ccnew|ccold)[0-9]*$' ORDER BY 1"
        )
        names = [name for (name,) in rows]
        for name in names:
            connection.execute(sql.SQL("REINDEX INDEX CONCURRENTLY {}").format(sql.Identifier(name)))
    return names


def dead_letters(login: DatabaseLogin) -> int:
    """History tasks that the server has given up on, as it may on visibility writes behind a long lock."""
    with postgres.connect(login) as connection:
        rows = connection.execute("SELECT count(*) FROM queue_messages WHERE queue_type = %s", [_HISTORY_DEAD_LETTERS])
        return int(rows.fetchall()[0][0])


def namespaces_with_chasm_executions(login: DatabaseLogin) -> list[str]:
    """Since 1.31, executions other than workflows are found through a table that earlier servers do not read."""
    with postgres.connect(login) as connection, suppress(psycopg.errors.UndefinedTable):
        rows = connection.execute(
            "SELECT name FROM namespaces WHERE id IN"
            # States 1 and 2 are created and running.
            " (SELECT namespace_id FROM current_chasm_executions WHERE state IN (1, 2)) ORDER BY name"
        )
        return [name for (name,) in rows]
    return []


@dataclass
class Watch:
    """Complete once `watching` has ended."""

    locks: list[Lock] = field(default_factory=list)
    migrated_after: float | None = None
    """Seconds until both schemas were complete. None if that was not seen."""
    lost: bool = False
    """The connection broke, so there may have been more than was seen."""


@contextmanager
def watching(login: DatabaseLogin, wanted: Mapping[Store, str]) -> Iterator[Watch]:
    """Time the table locks until the schemas are `wanted`, whoever runs the schema tool."""
    watch, stop = Watch(), threading.Event()
    with ExitStack() as stack, ThreadPoolExecutor(1) as pool:
        connections = {store: stack.enter_context(postgres.connect(login, store)) for store in STORES}
        sampling = pool.submit(_sample, connections, wanted, watch, stop)
        try:
            yield watch
        finally:
            stop.set()
            sampling.result()


def _sample(
    connections: Mapping[Store, postgres.Connection], wanted: Mapping[Store, str], watch: Watch, stop: threading.Event
) -> None:
    began = time.monotonic()
    spans: dict[tuple[str, str], tuple[str, float, float]] = {}
    try:
        while True:
            last_round, now = stop.is_set(), time.monotonic()
            for connection in connections.values():
                for transaction, table, mode in _blocking_locks(connection):
                    _, first, _ = spans.get((transaction, table), (mode, now, now))
                    spans[transaction, table] = mode, first, now
            if has_schemas({store: _schema_version(each) for store, each in connections.items()}, wanted):
                watch.migrated_after = now - began
                break
            if last_round:
                break
            stop.wait(_SAMPLE_SECONDS)
    except (psycopg.OperationalError, Unreachable):
        watch.lost = True
    watch.locks = [
        Lock(table, _BLOCKS[mode], last - first + _SAMPLE_SECONDS) for (_, table), (mode, first, last) in spans.items()
    ]


def _blocking_locks(connection: postgres.Connection) -> list[tuple[str, str, str]]:
    """The strongest of each transaction on each table. One that is only asked for blocks those behind it too."""
    return connection.execute(
        "SELECT virtualtransaction, relname, min(mode) FROM pg_locks JOIN pg_class ON pg_class.oid = relation"
        f" WHERE database = {_HERE} AND relkind = 'r' AND mode = ANY(%s) GROUP BY 1, 2",
        [list(_BLOCKS)],
    ).fetchall()


def _schema_version(connection: postgres.Connection) -> str:
    rows = connection.execute("SELECT curr_version FROM schema_version WHERE db_name = current_database()")
    return str(rows.fetchall()[0][0])
