"""Shows a report on queues as a table or as JSON."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

from temporal_ops.cli import output
from temporal_ops.core.backlog import Waiting
from temporal_ops.core.diagnosis import span
from temporal_ops.core.queues import Queue
from temporal_ops.exporter.report import Report

_UNKNOWN = "?"
_QUEUE = ("NAMESPACE", "QUEUE", "TYPE")


def as_json(report: Report, max_tenants: int) -> dict[str, object]:
    return {
        "taken": datetime.fromtimestamp(report.taken, UTC).isoformat(),
        "source": report.source,
        "queues": [_queue_json(queue, report.taken, max_tenants) for queue in report.queues],
        "not_seen": report.blind_spots,
    }


def _queue_json(queue: Queue, now: float, max_tenants: int) -> dict[str, object]:
    def figures(waiting: Waiting) -> dict[str, float]:
        return {"backlog": waiting.tasks, "age_seconds": round(waiting.age(now), 3)}

    top, rest = queue.backlog.top_tenants(max_tenants)
    traffic, known = queue.traffic, queue.tenants_known
    return {
        "namespace": queue.key.namespace,
        "name": queue.key.name,
        "type": queue.key.task_type,
        **figures(queue.backlog.total),
        "priorities": {priority: figures(each) for priority, each in sorted(queue.backlog.priorities.items())},
        "tenants": {tenant: figures(each) for tenant, each in top.items()} if known else None,
        "other_tenants": figures(rest) if known else None,
        "stranded": queue.stranded,
        "running": queue.running,
        "pollers": traffic and traffic.pollers,
        "added_per_second": traffic and traffic.add_rate,
        "dispatched_per_second": traffic and traffic.dispatch_rate,
        "drain_seconds": queue.drain_seconds,
        "rate_limit": queue.limits.queue,
        "tenant_rate_limit": queue.limits.per_tenant,
    }


def show(report: Report, *, everything: bool, tenants: int | None) -> None:
    """With `tenants`, that many of each queue's largest instead of the queues."""
    now = report.taken
    shown = [each for each in report.queues if everything or each.backlog.tasks or each.running or _busy(each)]
    if tenants:
        rows = [row for queue in shown for row in _tenant_rows(queue, now, tenants)]
        _table((*_QUEUE, "TENANT", "WAITING", "SHARE", "OLDEST"), rows, "No task is waiting.")
    else:
        headings = (*_QUEUE, "WAITING", "BY PRIORITY", "OLDEST", "POLLERS", "IN/S", "OUT/S", "DRAINS IN", "LIMIT/S")
        _table(headings, [_queue_row(queue, now) for queue in shown], "No queue has tasks or workers.")
        if hidden := len(report.queues) - len(shown):
            output.say(f"\nEmpty and idle: {hidden:,} more; --all lists them.")
    for sentence in report.blind_spots:
        output.say(f"Note: {sentence}")


def _busy(queue: Queue) -> bool:
    return queue.traffic is not None and queue.traffic.busy


def _table(headings: Sequence[str], rows: Sequence[Sequence[object]], otherwise: str) -> None:
    if rows:
        output.print_table(headings, rows)
    else:
        output.say(otherwise)


def _queue_row(queue: Queue, now: float) -> Sequence[object]:
    total, traffic, limits = queue.backlog.total, queue.traffic, queue.limits
    flow = (traffic.pollers, f"{traffic.add_rate:.1f}", f"{traffic.dispatch_rate:.1f}") if traffic else None
    drain = span(queue.drain_seconds) if queue.drain_seconds is not None else "never" if traffic else _UNKNOWN
    named_limits = ((limits.queue, ""), (limits.per_tenant, " a tenant"))
    return (
        *queue.key,
        f"{total.tasks:,}" + (f" ({queue.stranded:,} stranded)" if queue.stranded else ""),
        " ".join(f"{level}:{each.tasks:,}" for level, each in sorted(queue.backlog.priorities.items())) or "-",
        span(total.age(now)) if total.tasks else "-",
        *(flow or [_UNKNOWN] * 3),
        drain if total.tasks else "-",
        ", ".join(f"{limit:g}{scope}" for limit, scope in named_limits if limit is not None) or "-",
    )


def _tenant_rows(queue: Queue, now: float, limit: int) -> Iterator[Sequence[object]]:
    if queue.tenants_known:
        top, rest = queue.backlog.top_tenants(limit)
        others = f"({len(queue.backlog.tenants) - len(top):,} others)"
        groups = [*((tenant or "(no key)", waiting) for tenant, waiting in top.items()), (others, rest)]
    else:
        groups = [(_UNKNOWN, queue.backlog.total)]
    for name, waiting in groups:
        if waiting.tasks:
            share = waiting.tasks / queue.backlog.tasks
            yield *queue.key, name, f"{waiting.tasks:,}", f"{share:.0%}", span(waiting.age(now))
