"""The alerts. `critical` wakes someone; `warning` can wait for the morning. Each has an entry in docs/runbook.md."""

from dataclasses import dataclass
from typing import Literal

from temporal_ops.core import diagnosis, server_diagnosis
from temporal_ops.monitoring import metrics, promql
from temporal_ops.monitoring.promql import CLUSTER, PER_NAMESPACE, PER_QUEUE, per_queue


@dataclass(frozen=True)
class Alert:
    name: str
    severity: Literal["critical", "warning"]
    lasting: str
    board: str
    expression: str
    summary: str
    description: str


_QUEUE = "{{ $labels.task_type }} queue {{ $labels.task_queue }} in {{ $labels.temporal_namespace }}"
_NAMESPACE = "{{ $labels.temporal_namespace }}"
_AGE = per_queue(metrics.BACKLOG_AGE)
_WAITED = "{{ $value | humanizeDuration }}"
# A queue at its limit waits by design. A paused one may be idle, and then only its limit is known.
_AT_ITS_LIMIT = f"({per_queue(metrics.RATE_LIMITED)} == 1 or min by ({PER_QUEUE}) ({metrics.RATE_LIMIT}) == 0)"
_FRONTEND = '{service_name="frontend"}'


def _per_cluster(series: object) -> str:
    return f"max by ({CLUSTER}) ({series})"


def _per_table(series: object) -> str:
    return f"max by ({CLUSTER}, database, table) ({series})"


def _rate(series: str, by: str = CLUSTER) -> str:
    return f"sum by ({by}) (rate({series}[5m]))"


_QUEUES = [
    Alert(
        "TemporalQueueHasNoWorkers",
        "critical",
        "1m",
        "queues",
        f"{_AGE} > 60 and {per_queue(metrics.POLLERS)} == 0 unless {per_queue(metrics.RUNNING)} > 0"
        f" unless {per_queue(metrics.RATE_LIMIT)} == 0",
        "Tasks wait and no worker polls.",
        f"Nobody polls the {_QUEUE}, whose oldest task has waited {_WAITED}.",
    ),
    Alert(
        "TemporalBacklogIsOld",
        "critical",
        "2m",
        "queues",
        f"{_AGE} > 300 unless {_AT_ITS_LIMIT}",
        "A task has waited for over five minutes.",
        f"The oldest task of the {_QUEUE} has waited {_WAITED}.",
    ),
    Alert(
        "TemporalQueueIsAtItsRateLimit",
        "warning",
        "10m",
        "queues",
        f"{_AGE} > 300 and {_AT_ITS_LIMIT}",
        "A rate limit keeps tasks waiting.",
        f"The {_QUEUE} is at its rate limit, and its oldest task has waited {_WAITED}.",
    ),
    Alert(
        "TemporalTasksAreStranded",
        "critical",
        "5m",
        "queues",
        f"{per_queue(metrics.STRANDED)} > 0",
        "Tasks lie where the server does not read.",
        f"{{{{ $value }}}} tasks of the {_QUEUE} will never be handed out.",
    ),
    Alert(
        "TemporalTenantFloodsQueue",
        "warning",
        "10m",
        "tenants",
        f"{promql.tenant_share()} >= {diagnosis.FLOOD_SHARE} and on ({PER_QUEUE}, fairness_key)"
        f' {metrics.TENANT_BACKLOG}{{fairness_key!=""}} >= {diagnosis.FLOOD_TASKS} and on ({PER_QUEUE}) {_AGE} > 60',
        "One tenant has most of a backlog.",
        f"Tenant {{{{ $labels.fairness_key }}}} has {{{{ $value | humanizePercentage }}}} of the {_QUEUE}.",
    ),
    Alert(
        "TemporalFairnessIsOff",
        "warning",
        "10m",
        "tenants",
        f"{per_queue(metrics.UNFAIR)} > 0",
        "Fairness keys are being ignored.",
        f"{{{{ $value }}}} tasks of the {_QUEUE} carry a fairness key, but were queued while fairness was off.",
    ),
]

_WORKFLOWS = [
    Alert(
        "TemporalWorkflowsAreStuck",
        "critical",
        "10m",
        "overview",
        f'max by ({PER_NAMESPACE}) ({metrics.STUCK}{{cause="workflow_task"}}) > 0',
        "Workflows keep failing their workflow task.",
        f"{{{{ $value }}}} workflows in {_NAMESPACE} make no progress.",
    ),
    Alert(
        "TemporalActivitiesKeepFailing",
        "warning",
        "15m",
        "overview",
        f'max by ({PER_NAMESPACE}) ({metrics.STUCK}{{cause="activity"}}) > 0',
        "Activities have failed many times in a row.",
        f"{{{{ $value }}}} workflows in {_NAMESPACE} keep retrying an activity.",
    ),
    Alert(
        "TemporalHistoriesAreLarge",
        "warning",
        "15m",
        "overview",
        f"max by ({PER_NAMESPACE}) ({metrics.LARGE}) > 0",
        "Workflows are on their way to the history limits.",
        f"{{{{ $value }}}} open workflows in {_NAMESPACE} are past 10,240 events or 10 MiB.",
    ),
]

_SERVER = [
    Alert(
        "TemporalIsUnreachable",
        "critical",
        "2m",
        "server",
        _per_cluster(f'{metrics.SOURCE_UP}{{source="temporal"}}') + " == 0",
        "Temporal does not answer.",
        "The exporter's calls to Temporal fail. No backlog is known, so no queue alert can fire.",
    ),
    Alert(
        "TemporalServerProcessIsDown",
        "warning",
        "5m",
        "server",
        f'up{{job="{metrics.SERVER_JOB}"}} == 0',
        "A server process cannot be scraped.",
        "{{ $labels.instance }} does not serve its metrics.",
    ),
    Alert(
        "TemporalCallsAreFailing",
        "critical",
        "5m",
        "server",
        f"{_rate('service_errors' + _FRONTEND)} / {_rate('service_requests' + _FRONTEND)} > 0.05",
        "The frontend fails calls through no fault of the caller.",
        "{{ $value | humanizePercentage }} of calls fail.",
    ),
    Alert(
        "TemporalIsThrottling",
        "warning",
        "10m",
        "server",
        _rate(
            f"service_errors_resource_exhausted{{{promql.OVER_A_LIMIT}}}",
            f"{CLUSTER}, service_name, resource_exhausted_cause",
        )
        + " > 1",
        "The server refuses calls as over a limit.",
        "{{ $labels.service_name }} refuses {{ $value | humanize }} a second: {{ $labels.resource_exhausted_cause }}.",
    ),
    Alert(
        "TemporalCertificateExpiresSoon",
        "warning",
        "1h",
        "server",
        f"min by ({CLUSTER}, certificate) ({metrics.CERTIFICATE_EXPIRY}) - time() < 14 * 86400",
        "A certificate expires within two weeks.",
        f"Certificate {{{{ $labels.certificate }}}} expires in {_WAITED}.",
    ),
]

_DATABASE = [
    Alert(
        "TemporalDatabaseIsSlow",
        "warning",
        "10m",
        "postgres",
        f"{_rate('persistence_latency_sum')} / {_rate('persistence_latency_count')}"
        f" > {server_diagnosis.SLOW_CALL_SECONDS}",
        "The server's database calls are slow.",
        f"A database call takes {_WAITED} on average.",
    ),
    Alert(
        "TemporalDatabaseIsShortOfConnections",
        "warning",
        "5m",
        "postgres",
        _per_cluster(f"{metrics.CONNECTIONS} / {metrics.MAX_CONNECTIONS}")
        + f" >= {server_diagnosis.CONNECTIONS_SHARE}",
        "PostgreSQL is about to refuse connections.",
        "{{ $value | humanizePercentage }} of its connections are in use.",
    ),
    Alert(
        "TemporalDatabaseIsLocked",
        "warning",
        "5m",
        "postgres",
        f"{_per_cluster(metrics.LOCK_WAIT_AGE)} > 1",
        "Sessions keep waiting for locks.",
        f"A session has waited {_WAITED} for a lock.",
    ),
    Alert(
        "TemporalTableHasDeadRows",
        "warning",
        "1h",
        "postgres",
        _per_table(f"{metrics.DEAD_ROWS} > {metrics.LIVE_ROWS}") + f" >= {server_diagnosis.DEAD_ROWS}",
        "Vacuum does not keep up.",
        "{{ $labels.table }} has {{ $value | humanize }} dead rows, more than it has live ones.",
    ),
    Alert(
        "TemporalIndexesAreBloated",
        "warning",
        "1h",
        "postgres",
        _per_table(f"{metrics.INDEX_BLOAT} >= {server_diagnosis.INDEX_BLOAT_SHARE} * {metrics.INDEX_SIZE}")
        + f" >= {server_diagnosis.INDEX_BLOAT_BYTES}",
        "A table's indexes are mostly empty space.",
        "Reindexing {{ $labels.table }} would free about {{ $value | humanize1024 }}B.",
    ),
    Alert(
        "TemporalDatabaseNearsWraparound",
        "critical",
        "15m",
        "postgres",
        f"{_per_cluster(metrics.XID_AGE)} > 1e9",
        "PostgreSQL is half way to refusing writes.",
        "The oldest transaction id is {{ $value | humanize }} transactions old.",
    ),
    Alert(
        "TemporalStandbyLags",
        "warning",
        "5m",
        "postgres",
        f"max by ({CLUSTER}, replica) ({metrics.REPLICA_LAG}) >= {server_diagnosis.REPLICA_LAG_SECONDS}",
        "A PostgreSQL standby is behind.",
        f"Standby {{{{ $labels.replica }}}} is {_WAITED} behind.",
    ),
    Alert(
        "TemporalWalArchiveIsFailing",
        "critical",
        "15m",
        "postgres",
        f"{_per_cluster(metrics.ARCHIVE_FAILING)} == 1",
        "WAL is not reaching the backup store.",
        "Recent work cannot be restored, and WAL is filling the database's disk.",
    ),
]

_BACKUPS = [
    Alert(
        "TemporalBackupIsOverdue",
        "critical",
        "30m",
        "backups",
        f"time() - {_per_cluster(promql.BACKUP_DUE)} > 2 * 3600",
        "A scheduled backup is over two hours late.",
        "No backup has finished since the last one was due.",
    ),
    Alert(
        "TemporalRecoveryPointIsOld",
        "warning",
        "10m",
        "backups",
        f"time() - {_per_cluster(promql.BACKUP_RECOVERABLE)} > 600",
        "The backup store is behind the database.",
        f"A restore would lose the last {_WAITED}.",
    ),
    Alert(
        "TemporalBackupFailedVerification",
        "critical",
        "5m",
        "backups",
        f"{_per_cluster(promql.BACKUP_VERIFICATION_FAILED)} == 1",
        "A backup could not be restored.",
        "The last `temporal-ops backup verify` failed.",
    ),
    Alert(
        "TemporalBackupIsUnproven",
        "warning",
        "1d",
        "backups",
        f"{_per_cluster(promql.BACKUP_FINISHED)} unless time() - {_per_cluster(promql.BACKUP_VERIFIED)} < 35 * 86400",
        "No backup has been restored lately.",
        "No `temporal-ops backup verify` has passed in 35 days.",
    ),
]

_EXPORTER_UP = f'up{{job="{metrics.EXPORTER_JOB}"}}'
_TARGETS = f'up{{job=~"{metrics.SERVER_JOB}|{metrics.EXPORTER_JOB}"}}'
_WATCHERS = [
    Alert(
        "TemporalExporterIsDown",
        "critical",
        "5m",
        "overview",
        f"count by ({CLUSTER}) ({_TARGETS}) unless on ({CLUSTER}) {_EXPORTER_UP} == 1 or absent({_TARGETS})",
        "Prometheus cannot scrape the exporter.",
        "No backlog is known, so no queue alert can fire.",
    ),
    Alert(
        "TemporalExporterCannotRead",
        "warning",
        "10m",
        "overview",
        f'max by ({CLUSTER}, source) ({metrics.SOURCE_UP}{{source!="temporal"}}) == 0',
        "One of the exporter's sources fails.",
        "The exporter cannot read: {{ $labels.source }}. The alerts that need it cannot fire.",
    ),
    Alert(
        "TemporalExporterLostSql",
        "warning",
        "10m",
        "overview",
        f'{_per_cluster(metrics.SQL_ACCESS)} == 0 and on ({CLUSTER}) {metrics.SOURCE_UP}{{source="database"}} == 1',
        "The exporter cannot read the queue tables.",
        "It logs in to PostgreSQL, but has fallen back on the API, which sees less.",
    ),
    Alert(
        "TemporalSmokeIsFailing",
        "critical",
        "10m",
        "smoke",
        f"min by ({CLUSTER}) ({promql.SMOKE_SUCCESS}) == 0",
        "The smoke checks fail.",
        "The cluster does not do something that applications rely on.",
    ),
    Alert(
        "TemporalSmokeHasStopped",
        "warning",
        "5m",
        "smoke",
        f"time() - {_per_cluster(promql.SMOKE_LAST_RUN)} > 1800"
        f' or max by ({CLUSTER}) (up{{job="{metrics.SMOKE_JOB}"}}) == 0',
        "The smoke checks no longer run.",
        "The probe is down, or has finished no round for half an hour.",
    ),
]

GROUPS = {
    "queues": _QUEUES,
    "workflows": _WORKFLOWS,
    "server": _SERVER,
    "database": _DATABASE,
    "backups": _BACKUPS,
    "watchers": _WATCHERS,
}
ALERTS = [alert for group in GROUPS.values() for alert in group]
