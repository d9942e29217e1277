"""Who a database belongs to, and how much it holds."""

from psycopg import sql

from temporal_ops.adapters import postgres
from temporal_ops.adapters.stored_cluster import read_stored
from temporal_ops.core.backup.records import Identity
from temporal_ops.core.endpoints import DatabaseLogin
from temporal_ops.errors import OpsError

_MAIN_TABLES = ("namespaces", "executions", "history_tree")
_VISIBILITY_TABLE = "executions_visibility"


def identity(login: DatabaseLogin) -> Identity:
    stored = read_stored(login)
    if not (stored.cluster_id and stored.cluster_name and stored.shards):
        raise OpsError("the database is empty: no Temporal server has ever run on it")
    schemas = {str(store): version for store, version in stored.schemas.items()}
    return Identity(
        cluster_id=stored.cluster_id, cluster_name=stored.cluster_name, shards=stored.shards, schemas=schemas
    )


def count_rows(main: postgres.Connection, visibility: postgres.Connection) -> dict[str, int]:
    return {
        table: connection.execute(sql.SQL("SELECT count(*) FROM {}").format(sql.Identifier(table))).fetchall()[0][0]
        for connection, table in (*((main, table) for table in _MAIN_TABLES), (visibility, _VISIBILITY_TABLE))
    }


def rows(login: DatabaseLogin) -> dict[str, int]:
    with postgres.connect(login) as main, postgres.connect(login, "visibility") as visibility:
        return count_rows(main, visibility)


def database_bytes(login: DatabaseLogin) -> int:
    with postgres.connect(login) as connection:
        sizes = "SELECT pg_database_size(%s) + pg_database_size(%s)"
        return int(connection.execute(sizes, [login.databases.main, login.databases.visibility]).fetchall()[0][0])


def postgres_major(login: DatabaseLogin) -> int:
    with postgres.connect(login) as connection:
        return connection.info.server_version // 10000
