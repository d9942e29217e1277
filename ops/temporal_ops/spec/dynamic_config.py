"""The shape of Temporal's dynamic config."""

from pydantic import Field, JsonValue, StrictInt

from temporal_ops.spec.base import Model


class Entry(Model):
    value: JsonValue
    """The setting's value."""
    constraints: dict[str, str | StrictInt] = Field(default_factory=dict)
    """Where the value applies: `namespace`, `taskQueueName`, `taskType` and so on. Empty means everywhere."""
