"""Namespaces and their task queues."""

from datetime import timedelta
from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from temporal_ops.spec.base import Count, Duration, Model, Rate, Text, refuse_repeats
from temporal_smoke.expectations import is_reserved

AttributeType = Literal["Keyword", "Text", "Int", "Double", "Bool", "Datetime", "KeywordList"]
Weight = Annotated[float, Field(ge=0.001, le=1000)]

# Custom attributes are aliases for a fixed set of columns in the visibility table.
_KEYWORD_COLUMNS, _OTHER_COLUMNS = 10, 3
_FAIRNESS_KEY_BYTES = 64
# Besides every name that starts with Temporal.
_BUILT_IN_ATTRIBUTES = frozenset(
    {
        *("NamespaceId", "WorkflowId", "RunId", "WorkflowType", "TaskQueue", "ExecutionStatus", "ExecutionDuration"),
        *("StartTime", "ExecutionTime", "CloseTime", "HistoryLength", "HistorySizeBytes", "StateTransitionCount"),
        *("ParentWorkflowId", "ParentRunId", "RootWorkflowId", "RootRunId", "BinaryChecksums", "BuildIds"),
        *("BatcherNamespace", "BatcherUser", "Memo", "MemoEncoding", "VisibilityTaskKey"),
    }
)


def columns_for(kind: str) -> int:
    return _KEYWORD_COLUMNS if kind == "Keyword" else _OTHER_COLUMNS


class Queue(Model):
    name: Text = Field(max_length=200)
    """Task queue name, exactly as workers poll it."""
    partitions: Count | None = Field(None, le=256)
    """Partitions. One keeps exact order and carries 1,000 tasks a second. Unset: the cluster's default."""
    fairness: bool | None = None
    """Share dispatch among fairness keys. Unset: the cluster's default, which is off."""
    rate_limit: Rate | None = None
    """Activity dispatches a second. 0 pauses the queue."""
    per_key_rate_limit: Rate | None = None
    """Activity dispatches a second for each fairness key, multiplied by the key's weight."""
    weights: dict[Text, Weight] = Field(default_factory=dict, max_length=1000)
    """Weight of each fairness key, overriding the one that callers send."""

    @field_validator("name")
    @classmethod
    def _usable_name(cls, name: str) -> str:
        if name != name.strip():
            raise ValueError("Temporal refuses a queue name that starts or ends with a space")
        if name.startswith("/_sys/"):
            raise ValueError("names that start with /_sys/ are Temporal's own")
        return name

    @field_validator("weights")
    @classmethod
    def _keys_fit(cls, weights: dict[str, float]) -> dict[str, float]:
        for key in weights:
            if len(key.encode()) > _FAIRNESS_KEY_BYTES:
                raise ValueError(f"fairness key {key!r} is longer than {_FAIRNESS_KEY_BYTES} bytes")
        return weights


class Namespace(Model):
    name: Text = Field(max_length=255)
    """Namespace name."""
    retention: Duration = timedelta(days=7)
    """How long a closed workflow is kept. At least 1h."""
    search_attributes: dict[Text, AttributeType] = Field(default_factory=dict)
    """Custom search attributes and their types: up to 10 Keyword and 3 of each other type."""
    archive: bool | None = None
    """Copy closed workflows to `cluster.archival`, where they outlive the retention. Unset: as it is, at first off."""
    queues: list[Queue] = Field(default_factory=list)
    """Task queues that need settings. Any other queue works with the defaults."""

    @field_validator("name")
    @classmethod
    def _not_reserved(cls, name: str) -> str:
        if name == "temporal-system":
            raise ValueError("temporal-system is Temporal's own namespace")
        if is_reserved(name):
            raise ValueError(f"{name} is kept for `temporal-ops smoke`; choose another name")
        if name != name.strip():
            raise ValueError("a namespace name cannot start or end with a space")
        return name

    @field_validator("retention")
    @classmethod
    def _long_enough(cls, retention: timedelta) -> timedelta:
        if retention < timedelta(hours=1):
            raise ValueError("Temporal keeps closed workflows for at least 1h")
        return retention

    @field_validator("search_attributes")
    @classmethod
    def _columns_suffice(cls, attributes: dict[str, AttributeType]) -> dict[str, AttributeType]:
        kinds = list(attributes.values())
        for kind in dict.fromkeys(kinds):
            columns = columns_for(kind)
            if kinds.count(kind) > columns:
                raise ValueError(
                    f"{kinds.count(kind)} {kind} attributes, but PostgreSQL visibility has room for {columns}"
                )
        return attributes

    @field_validator("search_attributes")
    @classmethod
    def _not_built_in(cls, attributes: dict[str, AttributeType]) -> dict[str, AttributeType]:
        for name in attributes:
            if name in _BUILT_IN_ATTRIBUTES or name.startswith("Temporal"):
                raise ValueError(f"Temporal keeps the name {name} for itself; choose another")
        return attributes

    @model_validator(mode="after")
    def _queues_differ(self) -> Self:
        refuse_repeats((queue.name for queue in self.queues), "queue")
        return self
