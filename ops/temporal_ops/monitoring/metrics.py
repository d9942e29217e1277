"""The exporter's metrics. Exporter, boards, alerts and the reference page all take them from here."""

from dataclasses import dataclass
from typing import Literal

EXPORTER_JOB = "temporal-ops-exporter"
SERVER_JOB = "temporal-server"
SMOKE_JOB = "temporal-smoke"
CLUSTER_LABEL = "temporal_cluster"
EXPORTER_PORT = 9233

NAMESPACE = ("temporal_namespace",)
QUEUE = (*NAMESPACE, "task_queue", "task_type")
TABLE = ("database", "table")


@dataclass(frozen=True)
class Metric:
    name: str
    labels: tuple[str, ...]
    help: str
    kind: Literal["gauge", "counter"]

    def __str__(self) -> str:
        return self.name


CATALOGUE: list[Metric] = []


def _metric(name: str, labels: tuple[str, ...], help: str) -> Metric:
    CATALOGUE.append(Metric(f"temporal_ops_{name}", labels, help, "counter" if name.endswith("_total") else "gauge"))
    return CATALOGUE[-1]


BACKLOG = _metric("queue_backlog_tasks", (*QUEUE, "priority"), "Tasks that wait for a worker.")
BACKLOG_AGE = _metric("queue_backlog_age_seconds", (*QUEUE, "priority"), "How long the oldest task has waited.")
ADD_RATE = _metric("queue_added_tasks_per_second", QUEUE, "Tasks added, over the last 30 seconds.")
DISPATCH_RATE = _metric("queue_dispatched_tasks_per_second", QUEUE, "Tasks handed out, over the last 30 seconds.")
DRAIN = _metric("queue_drain_seconds", QUEUE, "Time to empty at the present rates. Absent unless the backlog shrinks.")
POLLERS = _metric("queue_pollers", QUEUE, "Workers that polled in the last 70 seconds.")
RUNNING = _metric("queue_running_tasks", QUEUE, "Activities that a worker has started and not finished.")
RATE_LIMIT = _metric(
    "queue_rate_limit_tasks_per_second", (*QUEUE, "limit"), "The limit in force: api, worker or per_tenant."
)
RATE_LIMITED = _metric(
    "queue_rate_limited", QUEUE, "1 while a limit keeps the backlog waiting. Absent without a limit."
)
STRANDED = _metric("queue_stranded_tasks", QUEUE, "The part of the backlog that lies where the server does not read.")
UNFAIR = _metric("queue_unfair_tasks", QUEUE, "Waiting tasks with a fairness key, queued while fairness was off.")
TENANT_BACKLOG = _metric(
    "tenant_backlog_tasks", (*QUEUE, "fairness_key"), "Waiting tasks of the largest tenants. The empty key means none."
)
TENANT_AGE = _metric("tenant_backlog_age_seconds", (*QUEUE, "fairness_key"), "How long a tenant's oldest has waited.")
OTHER_TENANTS = _metric("other_tenants_backlog_tasks", QUEUE, "Waiting tasks of all the smaller tenants together.")
OMITTED_QUEUES = _metric("omitted_queues", (), "Queues left out by --max-queues: those with the shortest waits.")
OMITTED_BACKLOG = _metric("omitted_backlog_tasks", (), "Waiting tasks of the queues left out.")

STUCK = _metric(
    "stuck_workflows", (*NAMESPACE, "cause"), "Open workflows whose workflow_task, or an activity, keeps failing."
)
LARGE = _metric("large_history_workflows", NAMESPACE, "Open workflows past 10,240 events or 10 MiB.")
MOST_EVENTS = _metric("largest_history_events", NAMESPACE, "Events in the longest open history.")
MOST_BYTES = _metric("largest_history_bytes", NAMESPACE, "Size of the largest open history.")
SURVEYED = _metric("survey_timestamp_seconds", NAMESPACE, "When the last whole pass over open workflows began.")

DATABASE_SIZE = _metric("database_size_bytes", ("database",), "Size on disk.")
COMMITS = _metric("database_commits_total", ("database",), "Committed transactions.")
TABLE_SIZE = _metric("database_table_size_bytes", TABLE, "Size of a table without its indexes.")
INDEX_SIZE = _metric("database_index_size_bytes", TABLE, "Size of a table's indexes.")
INDEX_BLOAT = _metric("database_index_bloat_bytes", TABLE, "Estimate of what reindexing a table would free.")
LIVE_ROWS = _metric("database_live_rows", TABLE, "Estimate of a table's rows.")
DEAD_ROWS = _metric("database_dead_rows", TABLE, "Estimate of the rows that vacuum has yet to remove.")
CONNECTIONS = _metric("database_connections", (), "Connections to the PostgreSQL instance.")
MAX_CONNECTIONS = _metric("database_max_connections", (), "Connections that ordinary roles may open.")
LOCK_WAITS = _metric("database_lock_waits", (), "Sessions that wait for a lock.")
LOCK_WAIT_AGE = _metric("database_longest_lock_wait_seconds", (), "The longest of those waits.")
TRANSACTION_AGE = _metric("database_oldest_transaction_seconds", (), "Age of the oldest open transaction.")
XID_AGE = _metric("database_unfrozen_transactions", (), "Age of the oldest transaction id. Writes stop near 2 billion.")
REPLICA_LAG_BYTES = _metric("database_replication_lag_bytes", ("replica",), "WAL that a standby has yet to replay.")
REPLICA_LAG = _metric("database_replication_lag_seconds", ("replica",), "Delay until a standby replays a commit.")
ARCHIVE_FAILING = _metric("database_wal_archive_failing", (), "1 if the last attempt to archive WAL failed.")
ARCHIVED = _metric("database_wal_archived_timestamp_seconds", (), "When WAL was last archived.")

CERTIFICATE_EXPIRY = _metric("certificate_expiry_timestamp_seconds", ("certificate",), "When a certificate expires.")

SOURCE_UP = _metric("source_up", ("source",), "Whether the last reading of a source worked.")
SOURCE_READ = _metric("source_read_timestamp_seconds", ("source",), "When the last good reading of a source ended.")
SOURCE_DURATION = _metric("source_read_duration_seconds", ("source",), "How long that reading took.")
SQL_ACCESS = _metric("queues_from_sql", (), "1 if the queues were read from the database, 0 if from the API alone.")
BLIND_SPOTS = _metric("blind_spots", (), "How many things the last sweep could not see. The log names them.")
