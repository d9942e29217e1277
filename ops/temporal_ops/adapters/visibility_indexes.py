"""Keeps NULLs out of the indexes on the visibility table.

A workflow writes its row three times, and each write enters some 70 indexes although most of their columns are NULL.
That is four fifths of all WAL. Rebuilt under the same names `WHERE column IS NOT NULL`, they answer the same queries.
"""

from dataclasses import dataclass
from typing import Literal

from psycopg import sql

from temporal_ops import terminal
from temporal_ops.adapters import postgres
from temporal_ops.adapters.waiting import wait_until
from temporal_ops.core.endpoints import DatabaseLogin

Choice = Literal["partial", "stock"] | None

_TABLE = "executions_visibility"
_SPARE = "_spare"
# NULL for ordinary workflows, which is just what every list call asks for.
_KEPT_WHOLE = "temporalnamespacedivision"

# The column that an index is for: the second, after namespace_id. Expressions have no attribute and drop out.
_OPTIONAL_COLUMN_INDEXES = """
SELECT class.relname, attribute.attname, pg_get_indexdef(index.indexrelid), pg_get_expr(index.indpred, index.indrelid)
FROM pg_index index
JOIN pg_class class ON class.oid = index.indexrelid
JOIN pg_attribute attribute ON attribute.attrelid = index.indrelid AND attribute.attnum = index.indkey[1]
WHERE index.indrelid = %s::regclass AND index.indisvalid AND NOT attribute.attnotnull
  AND class.relname LIKE 'by\\_%%' AND attribute.attname <> %s
ORDER BY 1
"""
_LOCK = "SELECT pg_try_advisory_lock(hashtext('temporal-ops visibility indexes'))"
_SPARES = """
SELECT relname FROM pg_index JOIN pg_class ON pg_class.oid = indexrelid WHERE indrelid = %s::regclass AND relname ~ %s
"""


@dataclass(frozen=True)
class _Index:
    name: str
    column: str
    keys: str
    """From USING to the closing bracket, as PostgreSQL prints it."""
    partial: bool


def pending(login: DatabaseLogin, wanted: Choice) -> int:
    """How many indexes `converge` would touch."""
    with postgres.connect(login, "visibility") as connection:
        return len(_stale(connection, wanted, _never_started(login))) or len(_spares(connection))


def converge(login: DatabaseLogin, wanted: Choice) -> int:
    """Run after every schema step. Blocks no write; safe to interrupt and repeat. Returns how many it rebuilt."""
    never_started = _never_started(login)
    with postgres.connect(login, "visibility") as connection:
        # A killed run's last statement may still be going. Poll: a concurrent build would wait for a blocked query.
        wait_until(lambda: connection.execute(_LOCK).fetchall()[0][0], "an earlier index build to end", 24 * 3600)
        _settle_spares(connection)
        stale = _stale(connection, wanted, never_started)
        if never_started:
            with connection.transaction():
                for index in stale:
                    connection.execute(sql.SQL("DROP INDEX {}").format(sql.Identifier(index.name)))
                    connection.execute(_create_opposite(index, index.name, concurrently=False))
        else:
            for number, index in enumerate(stale, 1):
                terminal.note(f"rebuilding visibility index {number} of {len(stale)}: {index.name}")
                _replace_online(connection, index)
        return len(stale)


def _never_started(login: DatabaseLogin) -> bool:
    with postgres.connect(login) as main:
        return not main.execute("SELECT FROM cluster_metadata_info LIMIT 1").rowcount


def _stale(connection: postgres.Connection, wanted: Choice, never_started: bool) -> list[_Index]:
    """Unasked, an adopted database keeps upstream's indexes, and one that has partial ones gets the rest."""
    indexes = _indexes(connection)
    partial = wanted == "partial" if wanted else never_started or any(index.partial for index in indexes)
    return [index for index in indexes if index.partial != partial]


def _spares(connection: postgres.Connection) -> list[str]:
    return [name for (name,) in connection.execute(_SPARES, [_TABLE, f"^by_.*{_SPARE}$"])]


def _indexes(connection: postgres.Connection) -> list[_Index]:
    rows = connection.execute(_OPTIONAL_COLUMN_INDEXES, [_TABLE, _KEPT_WHOLE])
    return [
        _Index(name, column, definition[definition.index(" USING ") :].partition(" WHERE ")[0], predicate is not None)
        for name, column, definition, predicate in rows
        # Any other predicate is somebody else's.
        if predicate in (None, f"({column} IS NOT NULL)")
    ]


def _create_opposite(index: _Index, name: str, *, concurrently: bool) -> sql.Composed:
    statement = sql.SQL("CREATE INDEX {} {} ON {}{}").format(
        sql.SQL("CONCURRENTLY" if concurrently else ""),
        sql.Identifier(name),
        sql.Identifier(_TABLE),
        sql.SQL(index.keys),
    )
    predicate = sql.SQL(" WHERE {} IS NOT NULL").format(sql.Identifier(index.column))
    return statement if index.partial else statement + predicate


def _replace_online(connection: postgres.Connection, index: _Index) -> None:
    """The new index is whole before the old one goes, so no query is ever without one."""
    connection.execute(_create_opposite(index, index.name + _SPARE, concurrently=True))
    connection.execute(sql.SQL("DROP INDEX CONCURRENTLY {}").format(sql.Identifier(index.name)))
    _rename_spare(connection, index.name + _SPARE)


def _settle_spares(connection: postgres.Connection) -> None:
    """Finish or undo a replacement that was interrupted."""
    for spare in _spares(connection):
        original = spare.removesuffix(_SPARE)
        if _is_valid(connection, original):
            connection.execute(sql.SQL("DROP INDEX CONCURRENTLY {}").format(sql.Identifier(spare)))
        else:
            connection.execute(sql.SQL("DROP INDEX CONCURRENTLY IF EXISTS {}").format(sql.Identifier(original)))
            _rename_spare(connection, spare)


def _is_valid(connection: postgres.Connection, name: str) -> bool:
    query = "SELECT FROM pg_index WHERE indexrelid = to_regclass(quote_ident(%s)) AND indisvalid"
    return bool(connection.execute(query, [name]).rowcount)


def _rename_spare(connection: postgres.Connection, spare: str) -> None:
    names = map(sql.Identifier, (spare, spare.removesuffix(_SPARE)))
    connection.execute(sql.SQL("ALTER INDEX {} RENAME TO {}").format(*names))
