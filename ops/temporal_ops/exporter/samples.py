"""Turns readings into Prometheus samples. What is unknown gives no sample."""

from collections.abc import Iterable, Iterator, Mapping

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.metrics_core import Metric as Family

from temporal_ops.core.backlog import DEFAULT_PRIORITY, Waiting
from temporal_ops.core.health import DatabaseHealth
from temporal_ops.core.queues import Limits, Queue
from temporal_ops.exporter.report import Report
from temporal_ops.monitoring import metrics

Sample = tuple[metrics.Metric, tuple[str, ...], float | None]

# Partitioned or foreign tables could number thousands.
_MAX_TABLES = 50


def families(samples: Iterable[Sample]) -> list[Family]:
    found: dict[str, GaugeMetricFamily | CounterMetricFamily] = {}
    for metric, labels, value in samples:
        if value is not None:
            if metric.name not in found:
                kind = CounterMetricFamily if metric.kind == "counter" else GaugeMetricFamily
                found[metric.name] = kind(metric.name, metric.help, labels=metric.labels)
            found[metric.name].add_metric(labels, value)
    return list(found.values())


def of_report(report: Report, max_queues: int, max_tenants: int) -> Iterator[Sample]:
    # The queues come longest wait first, so the one to page for is never left out.
    for queue in report.queues[:max_queues]:
        yield from _of_queue(queue, report.taken, max_tenants)
    omitted = report.queues[max_queues:]
    yield metrics.OMITTED_QUEUES, (), len(omitted)
    yield metrics.OMITTED_BACKLOG, (), sum(queue.backlog.tasks for queue in omitted)
    yield metrics.SQL_ACCESS, (), report.source == "sql"
    yield metrics.BLIND_SPOTS, (), len(report.blind_spots)
    for namespace in report.namespaces:
        yield metrics.STUCK, (namespace, "workflow_task"), report.stuck_workflows(namespace)
        if survey := report.surveys.get(namespace):
            yield metrics.STUCK, (namespace, "activity"), survey.count(namespace, "activity")
            yield metrics.LARGE, (namespace,), survey.count(namespace, "history")
            yield metrics.MOST_EVENTS, (namespace,), survey.most_events.get(namespace, 0)
            yield metrics.MOST_BYTES, (namespace,), survey.most_bytes.get(namespace, 0)
            yield metrics.SURVEYED, (namespace,), survey.began


def _of_queue(queue: Queue, now: float, max_tenants: int) -> Iterator[Sample]:
    key = queue.key
    for priority, waiting in {DEFAULT_PRIORITY: Waiting(), **queue.backlog.priorities}.items():
        yield metrics.BACKLOG, (*key, str(priority)), waiting.tasks
        yield metrics.BACKLOG_AGE, (*key, str(priority)), waiting.age(now)
    if traffic := queue.traffic:
        yield metrics.POLLERS, key, traffic.pollers
        yield metrics.ADD_RATE, key, traffic.add_rate
        yield metrics.DISPATCH_RATE, key, traffic.dispatch_rate
        if queue.limits != Limits():
            yield metrics.RATE_LIMITED, key, queue.binding_limit is not None
    yield metrics.DRAIN, key, queue.drain_seconds
    yield metrics.RUNNING, key, queue.running
    yield metrics.RATE_LIMIT, (*key, queue.limits.source), queue.limits.queue
    yield metrics.RATE_LIMIT, (*key, "per_tenant"), queue.limits.per_tenant
    yield metrics.STRANDED, key, queue.stranded
    if queue.has_tenants:
        top, rest = queue.backlog.top_tenants(max_tenants)
        for tenant, waiting in top.items():
            yield metrics.TENANT_BACKLOG, (*key, tenant), waiting.tasks
            yield metrics.TENANT_AGE, (*key, tenant), waiting.age(now)
        yield metrics.OTHER_TENANTS, key, rest.tasks
        yield metrics.UNFAIR, key, queue.unfair


def of_database(health: DatabaseHealth) -> Iterator[Sample]:
    for database, size in health.sizes.items():
        yield metrics.DATABASE_SIZE, (database,), size
        yield metrics.COMMITS, (database,), health.commits[database]
    for table in sorted(health.tables, key=lambda table: -table.heap_bytes - table.index_bytes)[:_MAX_TABLES]:
        labels = (table.database, table.name)
        yield metrics.TABLE_SIZE, labels, table.heap_bytes
        yield metrics.INDEX_SIZE, labels, table.index_bytes
        yield metrics.INDEX_BLOAT, labels, table.index_bloat_bytes
        yield metrics.LIVE_ROWS, labels, table.live_rows
        yield metrics.DEAD_ROWS, labels, table.dead_rows
    yield metrics.CONNECTIONS, (), health.connections
    yield metrics.MAX_CONNECTIONS, (), health.max_connections
    yield metrics.LOCK_WAITS, (), health.lock_waits
    yield metrics.LOCK_WAIT_AGE, (), health.longest_lock_wait
    yield metrics.TRANSACTION_AGE, (), health.oldest_transaction
    yield metrics.XID_AGE, (), health.transaction_id_age
    yield metrics.ARCHIVE_FAILING, (), health.archive_failing
    yield metrics.ARCHIVED, (), health.archived
    for replica in health.replicas:
        yield metrics.REPLICA_LAG_BYTES, (replica.name,), replica.lag_bytes
        yield metrics.REPLICA_LAG, (replica.name,), replica.lag_seconds


def of_certificates(expiries: Mapping[str, float]) -> Iterator[Sample]:
    for name, expiry in expiries.items():
        yield metrics.CERTIFICATE_EXPIRY, (name,), expiry
