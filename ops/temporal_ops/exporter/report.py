"""The settings and the result of one sweep."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from temporal_ops.core.backlog import SYSTEM_NAMESPACE
from temporal_ops.core.queues import Queue
from temporal_ops.core.survey import Survey
from temporal_smoke.expectations import is_reserved


@dataclass(frozen=True)
class Scope:
    namespaces: Sequence[str] = ()
    """Empty: all but the server's own and those of `smoke`, which leaves backlogs on purpose."""
    describes: int | None = 500
    """The most queues to describe in one sweep. The others keep their last reading and go first next time."""
    survey_seconds: float = 1.0
    """How long one sweep reads open workflows from the database. A longer pass goes on in the next."""
    survey_every: float = 30.0
    wake_waiting: bool = False
    """Also describe idle queues that have tasks, which loads them."""

    def covers(self, namespace: str) -> bool:
        if self.namespaces:
            return namespace in self.namespaces
        return namespace != SYSTEM_NAMESPACE and not is_reserved(namespace)


@dataclass
class Report:
    taken: float
    source: Literal["sql", "api"]
    namespaces: list[str]
    queues: list[Queue]
    surveys: dict[str, Survey]
    """By namespace: the last whole pass over its open workflows, if one has ended."""
    reported_problems: dict[str, int | None] = field(default_factory=dict)
    blind_spots: list[str] = field(default_factory=list)
    """What this report cannot show, in sentences."""

    def stuck_workflows(self, namespace: str) -> int | None:
        """Those whose workflow task keeps failing. The server's mark needs no pass, but comes only after five."""
        marked = self.reported_problems.get(namespace)
        if not (survey := self.surveys.get(namespace)):
            return marked
        return max(marked or 0, survey.count(namespace, "workflow_task"))
