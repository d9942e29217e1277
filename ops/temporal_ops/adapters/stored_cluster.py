"""What the two databases say about the cluster that they hold. Works with every server stopped."""

from collections.abc import Callable

from temporal_ops.adapters import backlog, postgres, stored
from temporal_ops.core.backlog import StoredPartition
from temporal_ops.core.endpoints import DatabaseLogin
from temporal_ops.core.observed import StoredCluster
from temporal_ops.core.releases import STORES, Store, numbers_of

# Temporal stores no trace of its own version, and neighbouring minors can share their schemas.
_RELEASE_TABLE = "temporal_ops_release"


def read_stored(login: DatabaseLogin, unread: Callable[[StoredPartition], bool] | None = None) -> StoredCluster:
    """`unread` picks the partitions whose tasks are counted."""
    schemas = {store: version for store in STORES if (version := _schema_version(login, store))}
    with postgres.connect(login) as connection:
        if not has_table(connection, "cluster_metadata_info"):
            return StoredCluster(schemas=schemas)
        clusters = [stored.cluster(data) for (data,) in connection.execute("SELECT data FROM cluster_metadata_info")]
        if not clusters:
            return StoredCluster(schemas=schemas)
        recorded = _recorded_releases(connection)
        return StoredCluster(
            shards=clusters[0].shards,
            cluster_name=stored.text(clusters[0].name),
            cluster_id=stored.text(clusters[0].id),
            replicated=len(clusters) > 1 or bool(clusters[0].replicated),
            schemas=schemas,
            version=recorded[-1] if recorded else None,
            newest_version=max(recorded, key=numbers_of, default=None),
            live_members=live_members(connection),
            unread=backlog.read_partitions(connection, where=unread)
            if unread and has_table(connection, "tasks_v2")
            else (),
        )


def record_release(login: DatabaseLogin, version: str) -> None:
    """Call once servers of this release have answered on these databases."""
    with postgres.connect(login) as connection, connection.transaction():
        connection.execute(
            f"CREATE TABLE IF NOT EXISTS {_RELEASE_TABLE} (version text NOT NULL, since timestamptz NOT NULL)"
        )
        if _recorded_releases(connection)[-1:] != [version]:
            connection.execute(f"INSERT INTO {_RELEASE_TABLE} VALUES (%s, now())", [version])


def live_members(connection: postgres.Connection) -> tuple[str, ...]:
    """Rows of dead services stay for two days; a live one writes every 15 s at most."""
    rows = connection.execute(
        "SELECT DISTINCT rpc_address || ':' || rpc_port FROM cluster_membership"
        " WHERE last_heartbeat > now() AT TIME ZONE 'UTC' - interval '20 seconds' ORDER BY 1"
    )
    return tuple(address for (address,) in rows)


def has_table(connection: postgres.Connection, name: str) -> bool:
    return bool(connection.execute("SELECT WHERE to_regclass(%s) IS NOT NULL", [name]).rowcount)


def _schema_version(login: DatabaseLogin, store: Store) -> str | None:
    with postgres.connect(login, store) as connection:
        if not has_table(connection, "schema_version"):
            return None
        row = connection.execute(
            "SELECT curr_version FROM schema_version WHERE db_name = current_database()"
        ).fetchone()
    return row[0] if row else None


def _recorded_releases(connection: postgres.Connection) -> list[str]:
    if not has_table(connection, _RELEASE_TABLE):
        return []
    return [version for (version,) in connection.execute(f"SELECT version FROM {_RELEASE_TABLE} ORDER BY since")]
