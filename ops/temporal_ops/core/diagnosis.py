"""Tells apart the reasons why work waits. Each finding carries its evidence and its cure."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from temporal_ops.core.backlog import summed
from temporal_ops.core.queues import Queue, Traffic
from temporal_ops.core.survey import ActivityUse, Survey, Trouble

FLOOD_TASKS = 100
FLOOD_SHARE = 0.8
# By their timeouts, activities this many times shorter than those in the slots count as short.
_MUCH_SHORTER = 10


@dataclass(frozen=True)
class Finding:
    kind: str
    subject: str
    evidence: list[str]
    cure: str


def span(seconds: float) -> str:
    for unit, length in (("d", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.0f} {unit}"
    return f"{seconds:.0f} s"


def diagnose_queue(queue: Queue, uses: Mapping[str, ActivityUse], now: float, patience: float) -> list[Finding]:
    """`uses` are the queue's pending activities by type. A wait shorter than `patience` needs no explaining."""
    total = queue.backlog.total
    if not total.tasks:
        return []
    found = [*_stranded(queue), *_fairness_off(queue)]
    overdue = total.age(now) >= patience
    if queue.traffic and total.tasks > (queue.stranded or 0):
        if absent := _no_workers(queue, queue.traffic, now, overdue):
            found.append(absent)
        elif overdue and not queue.stranded:
            found.append(_rate_limit(queue, queue.traffic) or _behind_long_tasks(uses, now) or _slots(queue))
    if overdue:
        found += _flood(queue, now)
    subject = f"{queue.key.task_type} queue {queue.key.name} in {queue.key.namespace}"
    waiting = f"{total.tasks:,} waiting, the oldest for {span(total.age(now))}"
    return [Finding(kind, subject, [waiting, *evidence], cure) for kind, evidence, cure in found]


# A finding's kind, evidence and cure.
_Cause = tuple[str, list[str], str]


def _stranded(queue: Queue) -> Iterator[_Cause]:
    if queue.stranded:
        where = f": {', '.join(queue.stranded_in)}" if queue.stranded_in else ""
        yield (
            "stranded",
            [f"{queue.stranded:,} of them are missing from the server's own count{where}"],
            "Raise matching.numTaskqueueReadPartitions to cover those partitions, and lower it only once they are "
            "empty. If fairness was just switched, switch it back until the queue has drained.",
        )


def _fairness_off(queue: Queue) -> Iterator[_Cause]:
    if queue.unfair:
        yield (
            "fairness-off",
            [f"{queue.unfair:,} carry a fairness key, but were queued while fairness was off and go in arrival order"],
            "Set `fairness: true` on the queue (matching.enableFairness). Tasks that already wait keep their order.",
        )


def _no_workers(queue: Queue, traffic: Traffic, now: float, overdue: bool) -> _Cause | None:
    """A worker with every slot taken does not poll either, and the server lists a dead one for minutes."""
    alive = any(worker.alive for worker in queue.workers)
    occupied = bool(queue.running or any(worker.used_slots for worker in queue.workers if worker.alive))
    if occupied and (alive or not queue.workers):
        return None
    limited = queue.limits.queue is not None or queue.limits.per_tenant is not None
    if traffic.pollers and (not overdue or limited or traffic.dispatch_rate):
        return None
    polled = f"the last poll was {span(now - traffic.last_poll)} ago" if traffic.last_poll else "nobody is polling"
    return (
        "no-workers",
        [polled, *(f"worker {each.identity} has stopped" for each in queue.workers[:3] if not each.alive)],
        "Start a worker on this queue, and check that its namespace and queue name match exactly. With worker "
        "versioning, the version that these tasks are pinned to needs one.",
    )


def _rate_limit(queue: Queue, traffic: Traffic) -> _Cause | None:
    match queue.binding_limit:
        case "api":
            limit = f"the queue is limited to {queue.limits.queue:g}"
            cure = "Raise or remove the queue's `rateLimit`."
        case "worker":
            limit = f"its workers limit the queue to {queue.limits.queue:g}"
            cure = "Raise the workers' task queue activities per second, or override it with the queue's `rateLimit`."
        case "per_tenant":
            limit = f"each tenant is limited to {queue.limits.per_tenant:g}"
            cure = "Raise the queue's `perKeyRateLimit`."
        case None:
            return None
    evidence = [f"{limit} a second", f"dispatching {traffic.dispatch_rate:.2f} a second"]
    return "rate-limit", evidence, f"{cure} More workers will not help."


def _behind_long_tasks(uses: Mapping[str, ActivityUse], now: float) -> _Cause | None:
    running = summed(use.running for use in uses.values()).tasks
    for long_type, long in uses.items():
        if 2 * long.running.tasks <= running:
            continue
        held = long.running.age(now)
        for short_type, short in uses.items():
            if short.waiting and short is not long and 0 < short.timeout <= max(held, long.timeout / _MUCH_SHORTER):
                return (
                    "behind-long-tasks",
                    [
                        f"{long_type} holds {long.running.tasks} of the {running} busy slots, for up to {span(held)}",
                        f"{short.waiting:,} {short_type} wait, and each may take at most {span(short.timeout)}",
                    ],
                    f"Give {long_type} a queue and workers of its own. Priority and fairness free no slot.",
                )
    return None


def _slots(queue: Queue) -> _Cause:
    """Workers are there and no limit holds them back, so they take tasks too slowly."""
    evidence = [f"{queue.running:,} running"] if queue.running else []
    if queue.traffic:
        evidence.append(f"adding {queue.traffic.add_rate:.2f} a second, dispatching {queue.traffic.dispatch_rate:.2f}")
    # A heartbeat from before the backlog says nothing about it.
    heard = [each for each in queue.workers if each.alive and each.heard > queue.backlog.total.since + 1]
    used, free = sum(each.used_slots for each in heard), sum(each.free_slots or 0 for each in heard)
    if heard:
        evidence.append(f"{len(heard)} workers report {used} slots in use and {free} free")
    if free > max(used, queue.running or 0):
        cure = "Most slots are free. Raise the workers' pollers, or their own limit on activities per second."
        return "slow-polling", evidence, cure
    return "full-slots", evidence, "Add workers, or raise their slots if they have CPU and memory to spare."


def _flood(queue: Queue, now: float) -> Iterator[_Cause]:
    top, rest = queue.backlog.top_tenants(1)
    for tenant, waiting in top.items():
        share = waiting.tasks / queue.backlog.tasks
        if tenant and waiting.tasks >= FLOOD_TASKS and share >= FLOOD_SHARE:
            others = f"the others have {rest.tasks:,}" + (
                f", waiting up to {span(rest.age(now))}" if rest.tasks else ""
            )
            yield (
                "tenant-flood",
                [f"tenant {tenant} has {waiting.tasks:,} of them ({share:.0%})", others],
                "With fairness on, the others keep their share. To hold this tenant back, lower its entry in `weights` "
                "or set `perKeyRateLimit`; weights apply to new tasks only.",
            )


_TROUBLES: dict[Trouble, tuple[str, str, str]] = {
    "workflow_task": (
        "stuck-workflows",
        "keep failing their workflow task",
        "`temporal workflow show` gives the failure. Fix or roll back the workflow code, and they go on.",
    ),
    "activity": (
        "failing-activities",
        "keep retrying an activity",
        "`temporal workflow describe` gives the last failure. Mend its cause, or make the error non-retryable.",
    ),
    "history": (
        "large-histories",
        "are past the size at which the server warns",
        "Make them continue as new. By default the server terminates a workflow at 51,200 events or 50 MiB.",
    ),
}


def diagnose_workflows(namespace: str, survey: Survey | None, stuck: int | None) -> Iterator[Finding]:
    troubled = survey.troubled if survey else {}
    for trouble, (kind, symptom, cure) in _TROUBLES.items():
        seen = troubled.get((namespace, trouble))
        if count := stuck if trouble == "workflow_task" else seen and seen.workflows:
            examples = seen.examples if seen else ["list them with the query: TemporalReportedProblems IS NOT NULL"]
            yield Finding(kind, f"namespace {namespace}", [f"workflows that {symptom}: {count:,}", *examples], cure)
