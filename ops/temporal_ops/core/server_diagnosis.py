"""Findings about the server and its database. The alerts share these thresholds."""

from collections.abc import Iterator

from temporal_ops.core.diagnosis import Finding, span
from temporal_ops.core.health import DatabaseHealth, ServerLoad

SLOW_CALL_SECONDS = 0.1
CONNECTIONS_SHARE = 0.9
INDEX_BLOAT_BYTES = 50 * 2**20
INDEX_BLOAT_SHARE = 0.75
DEAD_ROWS = 100_000
OLD_TRANSACTION_SECONDS = 3600
REPLICA_LAG_SECONDS = 60
_FEW_REJECTIONS = 5
_FEW_CALLS = 20
_LOCK_WAIT_SECONDS = 5


def diagnose_server(load: ServerLoad | None, own_rejections: int) -> Iterator[Finding]:
    evidence = [f"{own_rejections} of the doctor's own calls were refused"] if own_rejections else []
    if load:
        evidence += [f"{cause}: {count:,.0f} refused in {span(load.seconds)}" for cause, count in load.rejected.items()]
    if max(own_rejections, sum(load.rejected.values()) if load else 0) >= _FEW_REJECTIONS:
        yield Finding(
            "throttled",
            "server",
            evidence,
            "If CPU and database have room, raise the limit: RpsLimit is frontend.namespaceRPS or <service>.rps, "
            "ConcurrentLimit is frontend.namespaceCount, PersistenceLimit is <service>.persistenceMaxQPS. "
            "SystemOverloaded in matching is a burst that one queue partition cannot write fast enough.",
        )
    if load and load.database_calls >= _FEW_CALLS and load.database_seconds > SLOW_CALL_SECONDS * load.database_calls:
        mean = load.database_seconds / load.database_calls
        yield Finding(
            "slow-database",
            "database",
            [f"the server's {load.database_calls:,.0f} calls in {span(load.seconds)} took {mean * 1000:,.0f} ms each"],
            "Look at PostgreSQL's CPU and disk. If it is idle, the servers wait for a connection: raise cluster.pools.",
        )


def diagnose_database(health: DatabaseHealth) -> Iterator[Finding]:
    if health.longest_lock_wait >= _LOCK_WAIT_SECONDS:
        yield Finding(
            "database-locks",
            "database",
            [
                f"{health.lock_waits} sessions wait for a lock, one for {span(health.longest_lock_wait)}",
                f"they wait for process {', '.join(map(str, health.blockers[:10]))}",
            ],
            "Look that process up in pg_stat_activity. Unless it is a schema change, end it with pg_terminate_backend.",
        )
    if health.connections >= CONNECTIONS_SHARE * health.max_connections:
        yield Finding(
            "database-connections",
            "database",
            [f"{health.connections} of {health.max_connections} connections are in use"],
            "Find their owner in pg_stat_activity. Raise max_connections, or lower cluster.pools.",
        )
    yield from _bloat(health)
    for replica in health.replicas:
        if replica.lag_seconds >= REPLICA_LAG_SECONDS:
            yield Finding(
                "replication-lag",
                f"standby {replica.name}",
                [f"{span(replica.lag_seconds)} and {replica.lag_bytes / 2**20:,.1f} MiB behind"],
                "Look at the standby's disk, network and long queries. Do not fail over to it until it has caught up.",
            )


def _bloat(health: DatabaseHealth) -> Iterator[Finding]:
    for table in health.tables:
        subject = f"table {table.name} in {table.database}"
        if table.dead_rows >= max(DEAD_ROWS, table.live_rows):
            evidence = [f"{table.dead_rows:,} dead rows beside {table.live_rows:,} live ones"]
            if (health.oldest_transaction or 0) >= OLD_TRANSACTION_SECONDS:
                evidence.append(f"a transaction has been open for {span(health.oldest_transaction or 0)}")
            cure = f"End any old transaction, which keeps vacuum from removing them. Then: VACUUM {table.name}"
            yield Finding("bloated-database", subject, evidence, cure)
        if table.index_bloat_bytes >= max(INDEX_BLOAT_BYTES, INDEX_BLOAT_SHARE * table.index_bytes):
            sizes = f"about {table.index_bloat_bytes / 2**20:,.0f} of {table.index_bytes / 2**20:,.0f} MiB of indexes"
            cure = f"While the cluster runs: REINDEX TABLE CONCURRENTLY {table.name}"
            yield Finding("bloated-database", subject, [f"{sizes} are empty space"], cure)
