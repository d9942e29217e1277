"""What one pass over the open workflows found. Its size does not grow with their number."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Literal

from temporal_ops.core.backlog import QueueKey, Waiting

Trouble = Literal["workflow_task", "activity", "history"]

STUCK_WORKFLOW_TASK_ATTEMPT = 3
STUCK_ACTIVITY_ATTEMPT = 10
# Where the server starts to warn. By default it terminates a workflow at five times either.
LARGE_HISTORY_EVENTS = 10_240
LARGE_HISTORY_BYTES = 10 * 2**20
_EXAMPLES = 3


@dataclass(frozen=True, slots=True)
class PendingActivity:
    queue: str
    type: str
    attempt: int
    timeout: float
    """From start to close."""
    started: float | None
    """None unless it is running."""


@dataclass(frozen=True, slots=True)
class OpenWorkflow:
    namespace: str
    id: str
    type: str
    queue: str
    updated: float
    events: int
    size: int
    task_attempt: int
    activities: list[PendingActivity]


@dataclass
class Troubled:
    workflows: int = 0
    examples: list[str] = field(default_factory=list)


@dataclass
class ActivityUse:
    """The pending activities of one type on one queue."""

    running: Waiting = field(default_factory=Waiting)
    waiting: int = 0
    timeout: float = 0.0


@dataclass
class Survey:
    began: float
    troubled: dict[tuple[str, Trouble], Troubled] = field(default_factory=lambda: defaultdict(Troubled))
    most_events: dict[str, int] = field(default_factory=lambda: defaultdict(int))
    most_bytes: dict[str, int] = field(default_factory=lambda: defaultdict(int))
    activities: dict[QueueKey, dict[str, ActivityUse]] = field(default_factory=dict)
    progress: dict[QueueKey, float] = field(default_factory=lambda: defaultdict(float))
    """When a workflow or an activity of each queue last moved."""

    def add(self, workflow: OpenWorkflow) -> None:
        namespace = workflow.namespace
        self.most_events[namespace] = max(self.most_events[namespace], workflow.events)
        self.most_bytes[namespace] = max(self.most_bytes[namespace], workflow.size)
        self._moved(QueueKey(namespace, workflow.queue, "workflow"), workflow.updated)
        if workflow.task_attempt >= STUCK_WORKFLOW_TASK_ATTEMPT:
            self._note(workflow, "workflow_task", f"its workflow task is on attempt {workflow.task_attempt}")
        worst = max(workflow.activities, key=lambda activity: activity.attempt, default=None)
        if worst and worst.attempt >= STUCK_ACTIVITY_ATTEMPT:
            self._note(workflow, "activity", f"activity {worst.type} is on attempt {worst.attempt}")
        if workflow.events >= LARGE_HISTORY_EVENTS or workflow.size >= LARGE_HISTORY_BYTES:
            self._note(workflow, "history", f"{workflow.events:,} events, {workflow.size / 2**20:.1f} MiB")
        for activity in workflow.activities:
            self.add_activity(namespace, activity)

    def add_activity(self, namespace: str, activity: PendingActivity) -> None:
        key = QueueKey(namespace, activity.queue, "activity")
        use = self.activities.setdefault(key, {}).setdefault(activity.type, ActivityUse())
        use.timeout = max(use.timeout, activity.timeout)
        if activity.started is None:
            use.waiting += 1
        else:
            use.running.add(1, activity.started)
            self._moved(key, activity.started)

    def count(self, namespace: str, trouble: Trouble) -> int:
        return self.troubled.get((namespace, trouble), Troubled()).workflows

    def running(self, key: QueueKey) -> int:
        return sum(use.running.tasks for use in self.activities.get(key, {}).values())

    def _moved(self, key: QueueKey, when: float) -> None:
        self.progress[key] = max(self.progress[key], when)

    def _note(self, workflow: OpenWorkflow, trouble: Trouble, detail: str) -> None:
        troubled = self.troubled[workflow.namespace, trouble]
        troubled.workflows += 1
        if len(troubled.examples) < _EXAMPLES:
            troubled.examples.append(f"{workflow.id} ({workflow.type}): {detail}")
