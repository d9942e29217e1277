"""The boards. The overview shows symptoms, and each of its panels leads to the board with the causes."""

from temporal_ops.monitoring import metrics, promql
from temporal_ops.monitoring.panels import Board, Column, Graph, Stat, Table, Variable
from temporal_ops.monitoring.promql import CLUSTER, PER_NAMESPACE, PER_QUEUE, per_queue

_IN_CLUSTER = f'{CLUSTER}=~"$cluster"'
_IN_NAMESPACE = f'{_IN_CLUSTER}, temporal_namespace=~"$namespace"'
_IN_QUEUE = f'{_IN_NAMESPACE}, task_queue=~"$queue"'
_SERVER = f'{_IN_CLUSTER}, job="{metrics.SERVER_JOB}"'
_FRONTEND = f'{_SERVER}, service_name="frontend"'
_TEMPORAL, _WORKFLOW_TASK = 'source="temporal"', 'cause="workflow_task"'
# The server's own workers report SDK metrics too.
_WORKER = f'job!="{metrics.SERVER_JOB}", task_queue=~"$worker_queue"'

_CLUSTERS = Variable("cluster", CLUSTER, metrics.SOURCE_UP.name)
_NAMESPACES = Variable("namespace", "temporal_namespace", f"{metrics.BACKLOG}{{{_IN_CLUSTER}}}")
_QUEUES = Variable("queue", "task_queue", f"{metrics.BACKLOG}{{{_IN_NAMESPACE}}}")

_QUEUE = "{{temporal_namespace}}/{{task_queue}} {{task_type}}"
_TENANT = "{{task_queue}}: {{fairness_key}}"


def _of(metric: object, *matchers: str) -> str:
    return f"{metric}{{{', '.join(matchers)}}}"


def _queues(metric: object) -> str:
    return per_queue(_of(metric, _IN_QUEUE))


def _tenants(metric: object) -> str:
    return f"max by ({PER_QUEUE}, fairness_key) ({_of(metric, _IN_QUEUE)})"


def _largest(metric: object, by: str = "", *matchers: str) -> str:
    grouping = f" by ({by}) " if by else ""
    return f"max{grouping}({_of(metric, _IN_CLUSTER, *matchers)})"


def _top(query: str) -> str:
    """A graph of a thousand queues would show none."""
    return f"topk(10, {query})"


def _rate(metric: object, by: str, *matchers: str) -> str:
    return f"sum by ({by}) (rate({_of(metric, *matchers)}[$__rate_interval]))"


def _p95(histogram: str, by: str, *matchers: str) -> str:
    # Without the comparison, a series with no calls in the interval would be NaN.
    return f"histogram_quantile(0.95, {_rate(f'{histogram}_bucket', f'{by}, le', *matchers)}) >= 0"


def _sdk_p95(histogram: str, by: str) -> str:
    """Go and Java report seconds. The other SDKs report milliseconds, under a name with no unit, unless told not to."""
    return _top(f"{_p95(f'{histogram}_seconds', by, _WORKER)} or ({_p95(histogram, by, _WORKER)}) / 1000")


def _sdk_rate(counter: str, by: str) -> str:
    return _top(f"{_rate(f'{counter}_total', by, _WORKER)} or {_rate(counter, by, _WORKER)}")


_BACKLOG = promql.backlog(f"{{{_IN_QUEUE}}}")
_SHARE = promql.tenant_share(f"{{{_IN_QUEUE}}}")


def _of_waiting(metric: object) -> str:
    return f"{_queues(metric)} and {_BACKLOG} > 0"


_OLDEST_GRAPH = Graph(
    "Longest waits",
    "The age of each queue's oldest task. Page on this rather than on the count: it is the delay that users feel.",
    "s",
    {_QUEUE: _top(_queues(metrics.BACKLOG_AGE))},
    leads_to="workers",
)
_TENANT_TABLE = Table(
    "For whom",
    "The tenants, by fairness key, with the most waiting tasks.",
    [
        Column("Waiting", "short", _tenants(metrics.TENANT_BACKLOG)),
        Column("Share of queue", "percentunit", _SHARE),
        Column("Oldest", "s", _tenants(metrics.TENANT_AGE)),
    ],
    leads_to="tenants",
)

OVERVIEW = Board(
    "overview",
    "Temporal: on call",
    "What is waiting, for how long and for whom. For why, and what to do, run `temporal-ops doctor`.",
    [_CLUSTERS, _NAMESPACES, _QUEUES],
    [
        Stat(
            "Temporal answers",
            "Whether the exporter's last sweep worked. If not, the queue figures are absent, not zero.",
            "bool_yes_no",
            f"min({_largest(metrics.SOURCE_UP, CLUSTER, _TEMPORAL)})",
            red_below=1,
            leads_to="server",
        ),
        Stat(
            "Age of these figures",
            "Time since the last good sweep.",
            "s",
            f"max(time() - {_largest(metrics.SOURCE_READ, CLUSTER, _TEMPORAL)})",
            red_from=120,
        ),
        Stat("Waiting tasks", "In all the chosen queues.", "short", f"sum({_BACKLOG})", leads_to="queues"),
        Stat(
            "Longest wait",
            "The age of the oldest waiting task.",
            "s",
            f"max({_queues(metrics.BACKLOG_AGE)})",
            red_from=300,
            leads_to="queues",
        ),
        Stat(
            "Stranded tasks",
            "Tasks in a partition or table that the server does not read. No worker will get them.",
            "short",
            f"sum({_queues(metrics.STRANDED)})",
            red_from=1,
            leads_to="queues",
        ),
        Stat(
            "Stuck workflows",
            "Open workflows whose workflow task keeps failing, usually after a change of code.",
            "short",
            f"sum(max by ({PER_NAMESPACE}) ({_of(metrics.STUCK, _IN_NAMESPACE, _WORKFLOW_TASK)}))",
            red_from=1,
            leads_to="workers",
        ),
        Table(
            "What is waiting",
            "No pollers and nothing running: start a worker. Out equal to the limit: raise it. Otherwise the slots "
            "are full. An empty cell is unknown.",
            [
                Column("Oldest", "s", _of_waiting(metrics.BACKLOG_AGE)),
                Column("Waiting", "short", f"{_BACKLOG} > 0"),
                Column("Pollers", "short", _of_waiting(metrics.POLLERS)),
                Column("Running", "short", _of_waiting(metrics.RUNNING)),
                Column("In", "ops", _of_waiting(metrics.ADD_RATE)),
                Column("Out", "ops", _of_waiting(metrics.DISPATCH_RATE)),
                Column("Limit", "ops", _of_waiting(metrics.RATE_LIMIT)),
                Column("Drains in", "s", _of_waiting(metrics.DRAIN)),
            ],
            leads_to="queues",
        ),
        _TENANT_TABLE,
        Table(
            "Firing alerts",
            "Each has an entry of the same name in the runbook, docs/runbook.md.",
            [
                Column(
                    "Firing",
                    "short",
                    f"count by (alertname, severity, {CLUSTER}, task_queue)"
                    f' (ALERTS{{alertname=~"Temporal.+", alertstate="firing", {_IN_CLUSTER}}})',
                )
            ],
            width=12,
        ),
        _OLDEST_GRAPH,
        Graph(
            "Workflows in trouble",
            "Open workflows that keep failing a task, or whose history is past the server's warning level.",
            "short",
            {
                "{{temporal_namespace}}: failing {{cause}}": (
                    f"max by (temporal_namespace, cause) ({_of(metrics.STUCK, _IN_NAMESPACE)})"
                ),
                "{{temporal_namespace}}: large history": (
                    f"max by (temporal_namespace) ({_of(metrics.LARGE, _IN_NAMESPACE)})"
                ),
            },
            leads_to="workers",
        ),
        Graph(
            "Largest history, against the limit",
            "At 100% the server terminates the workflow. Assumes its default limits, 51,200 events and 50 MiB.",
            "percentunit",
            {
                "{{temporal_namespace}}: events": (
                    f"max by (temporal_namespace) ({_of(metrics.MOST_EVENTS, _IN_NAMESPACE)}) / 51200"
                ),
                "{{temporal_namespace}}: size": (
                    f"max by (temporal_namespace) ({_of(metrics.MOST_BYTES, _IN_NAMESPACE)}) / (50 * 2^20)"
                ),
            },
        ),
    ],
)

QUEUES = Board(
    "queues",
    "Temporal: queues",
    "Why a queue has a backlog. Each graph shows the ten highest.",
    [_CLUSTERS, _NAMESPACES, _QUEUES],
    [
        Graph(
            "Waiting tasks",
            "Running ones and retries in backoff do not count.",
            "short",
            {_QUEUE: _top(_BACKLOG)},
            "tenants",
        ),
        _OLDEST_GRAPH,
        Graph(
            "In, out and limit",
            "A backlog grows while in is above out. If out lies on a limit, more workers will not help.",
            "ops",
            {
                f"in: {_QUEUE}": _top(_queues(metrics.ADD_RATE)),
                f"out: {_QUEUE}": _top(_queues(metrics.DISPATCH_RATE)),
                f"{{{{limit}}}} limit: {_QUEUE}": _top(
                    f"max by ({PER_QUEUE}, limit) ({_of(metrics.RATE_LIMIT, _IN_QUEUE)})"
                ),
            },
            leads_to="server",
        ),
        Graph(
            "Time to drain",
            "At the present rates. A queue that is not shrinking has no line.",
            "s",
            {_QUEUE: _top(_queues(metrics.DRAIN))},
        ),
        Graph(
            "Pollers and running activities",
            "A worker whose slots are all taken stops polling, so only both at zero means that there is no worker.",
            "short",
            {
                f"pollers: {_QUEUE}": _top(_queues(metrics.POLLERS)),
                f"running: {_QUEUE}": _top(_queues(metrics.RUNNING)),
            },
            leads_to="workers",
        ),
        Graph(
            "Stranded tasks",
            "Left in a partition that is no longer read, or in the other table after fairness was switched.",
            "short",
            {_QUEUE: _top(_queues(metrics.STRANDED))},
        ),
    ],
)

TENANTS = Board(
    "tenants",
    "Temporal: tenants and priority",
    "Whose tasks wait. A tenant is a fairness key.",
    [_CLUSTERS, _NAMESPACES, _QUEUES],
    [
        Graph(
            "Waiting tasks by tenant",
            "The exporter names each queue's largest tenants and sums the others.",
            "short",
            {
                _TENANT: _top(_tenants(metrics.TENANT_BACKLOG)),
                "{{task_queue}}: all others": _top(_queues(metrics.OTHER_TENANTS)),
            },
            leads_to="queues",
        ),
        Graph(
            "Longest wait by tenant",
            "With fairness on, a flood delays only its own tenant.",
            "s",
            {_TENANT: _top(_tenants(metrics.TENANT_AGE))},
        ),
        Graph("Share of the backlog", "Each tenant's part of its queue.", "percentunit", {_TENANT: _top(_SHARE)}),
        Graph(
            "Keys sent while fairness is off",
            "The server accepts these keys and ignores them. Set `fairness: true` on the queue.",
            "short",
            {_QUEUE: _top(_queues(metrics.UNFAIR))},
        ),
        Graph(
            "Waiting tasks by priority",
            "1 goes first; 3 is the default.",
            "short",
            {
                "priority {{priority}}": (
                    f"sum by (priority) (max by ({PER_QUEUE}, priority) ({_of(metrics.BACKLOG, _IN_QUEUE)}))"
                )
            },
        ),
        Graph(
            "Longest wait by priority",
            "Urgent tasks that wait point to full slots: priority orders a queue, but frees no slot.",
            "s",
            {"priority {{priority}}": f"max by (priority) ({_of(metrics.BACKLOG_AGE, _IN_QUEUE)})"},
            leads_to="workers",
        ),
    ],
)

SERVER = Board(
    "server",
    "Temporal: server",
    "Whether the server keeps up.",
    [_CLUSTERS],
    [
        Graph(
            "Calls",
            "Calls to the frontend, by operation.",
            "ops",
            {"{{operation}}": _top(_rate("service_requests", "operation", _FRONTEND))},
        ),
        Graph(
            "Latency",
            "95th percentile at the frontend, without the calls that wait on purpose.",
            "s",
            {"{{operation}}": _top(_p95("service_latency", "operation", _FRONTEND, promql.NOT_A_LONG_POLL))},
            leads_to="postgres",
        ),
        Graph(
            "Errors",
            "Calls that the frontend failed. NotFound and AlreadyStarted are usually the application's normal course.",
            "ops",
            {"{{error_type}}": _top(_rate("service_error_with_type", "error_type", _FRONTEND))},
            leads_to="postgres",
        ),
        Graph(
            "Throttled calls",
            "Calls refused as over a limit. Callers retry them, so they show as delay. Empty if there never was one.",
            "ops",
            {
                "{{service_name}} {{resource_exhausted_cause}}": _rate(
                    "service_errors_resource_exhausted", "service_name, resource_exhausted_cause", _SERVER
                )
            },
        ),
        Graph(
            "State transitions",
            "Writes of workflow state: the measure of a cluster's load.",
            "ops",
            {f"{{{{{CLUSTER}}}}}": _rate("state_transition_count_count", CLUSTER, _SERVER)},
        ),
        Graph(
            "Delay inside history",
            "95th percentiles. Tasks that are late here have not reached a queue, so no backlog shows them.",
            "s",
            {
                "internal tasks": _p95("task_latency_queue", CLUSTER, _SERVER),
                "shard lock": _p95("lock_latency", CLUSTER, _SERVER),
            },
            leads_to="postgres",
        ),
        Graph(
            "Memory",
            "Heap in use by each process. It grows with cached workflows and loaded queues.",
            "bytes",
            {"{{instance}}": f"max by (instance) ({_of('memory_heapinuse', _SERVER)})"},
        ),
        Graph(
            "Versions",
            "Server processes by release. Two lines mean an upgrade in progress.",
            "short",
            {
                "{{build_version}}": (
                    f"count by (build_version) (max by (instance, build_version) ({_of('build_information', _SERVER)}))"
                )
            },
        ),
        Graph(
            "Certificates: time left",
            "The frontend's, the exporter's own, the CA and any given with --certificate. Empty without TLS.",
            "s",
            {"{{certificate}}": f"min by (certificate) ({_of(metrics.CERTIFICATE_EXPIRY, _IN_CLUSTER)}) - time()"},
        ),
    ],
)

_TABLE = "database, table"
POSTGRES = Board(
    "postgres",
    "Temporal: PostgreSQL",
    "Whether the database is slow, and why.",
    [_CLUSTERS],
    [
        Graph(
            "Latency, as the server sees it",
            "95th percentile, with the wait for a pooled connection.",
            "s",
            {"{{operation}}": _top(_p95("persistence_latency", "operation", _SERVER))},
        ),
        Graph(
            "Commits",
            "Transactions that PostgreSQL committed.",
            "ops",
            {"{{database}}": f"max by (database) (rate({_of(metrics.COMMITS, _IN_CLUSTER)}[$__rate_interval]))"},
        ),
        Graph(
            "Connections in use",
            "A full pool makes the server wait: raise cluster.pools. A full PostgreSQL refuses new servers.",
            "percentunit",
            {
                "PostgreSQL": f"{_largest(metrics.CONNECTIONS)} / {_largest(metrics.MAX_CONNECTIONS)}",
                "{{service_name}} {{db_kind}} pool": (
                    f"max by (service_name, db_kind) ({_of('persistence_sql_in_use', _SERVER)}"
                    f" / ({_of('persistence_sql_max_open_conn', _SERVER)} > 0))"
                ),
            },
        ),
        Graph(
            "Locks and old transactions",
            "Temporal's own last milliseconds. An old transaction also keeps vacuum from removing dead rows.",
            "s",
            {
                "longest lock wait": _largest(metrics.LOCK_WAIT_AGE),
                "oldest transaction": _largest(metrics.TRANSACTION_AGE),
            },
        ),
        Graph(
            "Growth",
            "Size on disk. It should level off one retention period after the load does.",
            "bytes",
            {
                "{{database}}": _largest(metrics.DATABASE_SIZE, "database"),
                "table {{table}}": (
                    f"topk(5, {_largest(metrics.TABLE_SIZE, _TABLE)} + {_largest(metrics.INDEX_SIZE, _TABLE)})"
                ),
            },
        ),
        Graph(
            "Index bloat",
            "An estimate of what REINDEX TABLE CONCURRENTLY would free.",
            "bytes",
            {"{{table}}": _top(_largest(metrics.INDEX_BLOAT, _TABLE))},
        ),
        Graph(
            "Dead rows",
            "A sawtooth is vacuum at work. A steady climb means that it cannot keep up, or is held back.",
            "short",
            {"{{table}}": _top(_largest(metrics.DEAD_ROWS, _TABLE))},
        ),
        Graph(
            "Replication lag",
            "How far each standby's replay is behind. Empty without standbys.",
            "s",
            {"{{replica}}": _largest(metrics.REPLICA_LAG, "replica")},
        ),
    ],
)

_SLOTS = "task_queue, worker_type"
_USED, _FREE = (
    f"sum by ({_SLOTS}) ({_of(f'temporal_worker_task_slots_{state}', _WORKER)})" for state in ("used", "available")
)
WORKERS = Board(
    "workers",
    "Temporal: workers",
    "Your workers, from the SDKs' own metrics. Prometheus must scrape them.",
    [Variable("worker_queue", "task_queue", f'temporal_worker_task_slots_available{{job!="{metrics.SERVER_JOB}"}}')],
    [
        Graph(
            "Slots in use",
            "At 100% a worker takes no more tasks: add workers or slots.",
            "percentunit",
            {"{{task_queue}} {{worker_type}}": _top(f"{_USED} / ({_USED} + {_FREE} > 0)")},
        ),
        Graph(
            "Wait before a start",
            "95th percentile from schedule to start. Only tasks that did start count, so a dead queue shows nothing.",
            "s",
            {
                "activity: {{task_queue}}": _sdk_p95("temporal_activity_schedule_to_start_latency", "task_queue"),
                "workflow: {{task_queue}}": _sdk_p95("temporal_workflow_task_schedule_to_start_latency", "task_queue"),
            },
            leads_to="queues",
        ),
        Graph(
            "Activity duration",
            "95th percentile by type. Long and short types on one queue make the short ones wait.",
            "s",
            {"{{activity_type}}": _sdk_p95("temporal_activity_execution_latency", "activity_type")},
        ),
        Graph(
            "Failures",
            "Failed attempts. A failing workflow task is a fault in workflow code, often non-determinism.",
            "ops",
            {
                "activity {{activity_type}}": _sdk_rate("temporal_activity_execution_failed", "activity_type"),
                "workflow {{workflow_type}}": _sdk_rate("temporal_workflow_task_execution_failed", "workflow_type"),
            },
        ),
    ],
)

SMOKE = Board(
    "smoke",
    "Temporal: smoke",
    "The results of `temporal-ops smoke --listen`, which runs real workflows in a loop.",
    [_CLUSTERS],
    [
        Stat(
            "Last round passed",
            "Whether every check of the last round passed.",
            "bool_yes_no",
            f"min({_of(promql.SMOKE_SUCCESS, _IN_CLUSTER)})",
            red_below=1,
            leads_to="server",
        ),
        Stat(
            "Since the last round",
            "If this keeps growing, the probe has stopped.",
            "s",
            f"time() - min({_of(promql.SMOKE_LAST_RUN, _IN_CLUSTER)})",
            red_from=1800,
        ),
        Graph(
            "Checks passing",
            "Each check's result in the last round.",
            "bool_yes_no",
            {"{{check}}": f"min by (check) ({_of(promql.SMOKE_CHECK_SUCCESS, _IN_CLUSTER)})"},
            leads_to="server",
        ),
        Graph(
            "Check duration",
            "What an application would have waited.",
            "s",
            {"{{check}}": _largest(promql.SMOKE_CHECK_DURATION, "check")},
            leads_to="postgres",
        ),
    ],
)


def _since(timestamp: str) -> str:
    return f"time() - min({_largest(timestamp, CLUSTER)})"


BACKUPS = Board(
    "backups",
    "Temporal: backups",
    "What a restore would lose, how long it would take, and when that was last proved.",
    [_CLUSTERS],
    [
        Stat(
            "A restore would lose",
            "Time since the latest instant that the backup store can restore. Unknown for an external database.",
            "s",
            _since(promql.BACKUP_RECOVERABLE),
            red_from=600,
            leads_to="postgres",
        ),
        Stat("Newest backup", "Time since it finished.", "s", _since(promql.BACKUP_FINISHED)),
        Stat(
            "Last proved",
            "Time since `backup verify` last passed.",
            "s",
            _since(promql.BACKUP_VERIFIED),
            red_from=35 * 86400,
        ),
        Graph(
            "Time to back up and to restore",
            "The newest backup's duration, and the recovery time that the last passed verification measured.",
            "s",
            {"backup": _largest(promql.BACKUP_DURATION), "restore": _largest(promql.BACKUP_RECOVERY)},
        ),
        Graph("Size", "Of the newest backup.", "bytes", {"size": _largest(promql.BACKUP_SIZE)}, leads_to="postgres"),
    ],
)

BOARDS = [OVERVIEW, QUEUES, TENANTS, SERVER, POSTGRES, WORKERS, SMOKE, BACKUPS]
