"""Reads PostgreSQL's statistics. They need no right on any table."""

from temporal_ops.adapters.postgres import Connection
from temporal_ops.core.health import DatabaseHealth, Replica, Table

# A fresh B-tree entry takes 16 bytes and its keys, in pages that are 90% full. Temporal's keys of variable length are
# mostly ids, taken here as 48 bytes. Pages and rows are both as of the last vacuum, so growth is not taken for bloat.
_TABLES = """
    WITH bloat AS (
        SELECT x.indrelid, sum(greatest(0, i.relpages * 8192.0 - i.reltuples * (16 + keys.width) / 0.9)) AS bytes
        FROM pg_index x
        JOIN pg_class i ON i.oid = x.indexrelid AND i.relpages >= 128 AND i.reltuples >= 0
        JOIN pg_am ON pg_am.oid = i.relam AND amname = 'btree',
        LATERAL (SELECT sum(CASE WHEN attlen > 0 THEN attlen
                                 WHEN atttypid = 'bpchar'::regtype THEN atttypmod ELSE 48 END)
                 FROM pg_attribute WHERE attrelid = i.oid) AS keys(width)
        GROUP BY 1
    )
    SELECT current_database(), relname, pg_table_size(relid), pg_indexes_size(relid), n_live_tup, n_dead_tup,
           coalesce(bloat.bytes, 0)::bigint
    FROM pg_stat_user_tables LEFT JOIN bloat ON indrelid = relid
    -- Measuring a table waits for whoever holds it exclusively, as a schema change does.
    WHERE relid NOT IN (SELECT relation FROM pg_locks WHERE mode = 'AccessExclusiveLock' AND relation IS NOT NULL)
"""
_DATABASES = "SELECT datname, pg_database_size(datid), xact_commit FROM pg_stat_database WHERE datname = ANY(%s)"
_CONNECTIONS = """
    SELECT sum(numbackends)::int,
           current_setting('max_connections')::int - current_setting('superuser_reserved_connections')::int
    FROM pg_stat_database
"""
_LOCK_WAITS = """
    SELECT coalesce(extract(epoch FROM clock_timestamp() - waitstart), 0)::float8, pg_blocking_pids(pid)
    FROM pg_locks WHERE NOT granted
"""
_TRANSACTIONS = """
    SELECT CASE WHEN pg_has_role('pg_read_all_stats', 'usage')
                THEN coalesce(extract(epoch FROM clock_timestamp() - min(xact_start)), 0)::float8 END,
           (SELECT max(age(datfrozenxid)) FROM pg_database)
    FROM pg_stat_activity WHERE backend_type = 'client backend'
"""
_REPLICAS = """
    SELECT application_name, max(pg_current_wal_lsn() - replay_lsn)::bigint,
           coalesce(extract(epoch FROM max(replay_lag)), 0)::float8
    FROM pg_stat_replication WHERE replay_lsn IS NOT NULL AND NOT pg_is_in_recovery() GROUP BY 1
"""
_ARCHIVER = """
    SELECT CASE WHEN current_setting('archive_mode') <> 'off'
                THEN coalesce(last_failed_time > coalesce(last_archived_time, '-infinity'), false) END,
           extract(epoch FROM last_archived_time)::float8
    FROM pg_stat_archiver
"""


def read_health(main: Connection, visibility: Connection) -> DatabaseHealth:
    databases = main.execute(_DATABASES, [[main.info.dbname, visibility.info.dbname]]).fetchall()
    [(connections, max_connections)] = main.execute(_CONNECTIONS)
    waits = main.execute(_LOCK_WAITS).fetchall()
    [(oldest_transaction, transaction_id_age)] = main.execute(_TRANSACTIONS)
    [(archive_failing, archived)] = main.execute(_ARCHIVER)
    return DatabaseHealth(
        sizes={name: size for name, size, _ in databases},
        commits={name: commits for name, _, commits in databases},
        tables=[Table(*row) for connection in (main, visibility) for row in connection.execute(_TABLES)],
        connections=connections,
        max_connections=max_connections,
        lock_waits=len(waits),
        longest_lock_wait=max((seconds for seconds, _ in waits), default=0.0),
        blockers=sorted({pid for _, pids in waits for pid in pids}),
        oldest_transaction=oldest_transaction,
        transaction_id_age=transaction_id_age,
        replicas=[Replica(*row) for row in main.execute(_REPLICAS)],
        archive_failing=archive_failing,
        archived=archived,
    )
