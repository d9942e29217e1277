"""The base model and the value types that every part of the spec uses."""

import re
from collections import Counter
from collections.abc import Iterable
from datetime import timedelta
from pathlib import Path
from typing import Annotated

import pytimeparse2
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    ValidationInfo,
    WithJsonSchema,
    model_validator,
)
from pydantic.alias_generators import to_camel

SHAPE_HINTS: dict[str, str] = {}


class Model(BaseModel):
    """Immutable, with camelCase keys and no unknown ones."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        alias_generator=to_camel,
        serialize_by_alias=True,
        use_attribute_docstrings=True,
        allow_inf_nan=False,
        defer_build=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _skip_empty_keys(cls, given: object) -> object:
        """A key whose children are all commented out loads as null, and means the default."""
        if not isinstance(given, dict):
            return given
        known = {field.alias for field in cls.model_fields.values()}
        return {key: value for key, value in given.items() if value is not None or key not in known}


def parse_duration(given: object) -> timedelta:
    if isinstance(given, timedelta):
        return given
    text = str(given).strip()
    if re.fullmatch(r"[-+\d.:,]+", text):
        raise ValueError(f"{text} has no unit; write {text}d for days or {text}h for hours")
    seconds = pytimeparse2.parse(text) if len(text) < 100 else None
    if not isinstance(seconds, int | float) or not 0 <= seconds <= 100 * 365 * 86400:
        raise ValueError(f"{text!r} is not a duration of up to 100 years; write one like 7d, 168h or 7 days")
    return timedelta(seconds=seconds)


def format_duration(duration: timedelta) -> str:
    seconds = duration.total_seconds()
    for unit, length in (("d", 86400), ("h", 3600), ("m", 60)):
        if seconds and seconds % length == 0:
            return f"{seconds // length:.0f}{unit}"
    return f"{seconds:.10g}s"


def _beside_spec(path: Path, info: ValidationInfo) -> Path:
    folder: Path = (info.context or {}).get("folder", Path())
    return folder / path.expanduser()


def _not_a_switch(given: object) -> object:
    if isinstance(given, bool):
        raise ValueError("expected a number, not true or false")
    return given


def shape(pattern: str, hint: str) -> str:
    """A field's pattern, with what to tell somebody whose text does not fit it."""
    SHAPE_HINTS[pattern] = hint
    return pattern


def refuse_repeats(names: Iterable[str], kind: str) -> None:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"{kind} {repeated[0]!r} is listed twice; merge the entries")


Duration = Annotated[
    timedelta,
    BeforeValidator(parse_duration),
    PlainSerializer(format_duration),
    WithJsonSchema({"type": "string", "pattern": r"^\d[\d.]* *[A-Za-z]"}),
]
Count = Annotated[int, Field(ge=1), BeforeValidator(_not_a_switch)]
Rate = Annotated[float, Field(ge=0, le=1e9), BeforeValidator(_not_a_switch)]
Port = Annotated[int, Field(ge=1, le=65535), BeforeValidator(_not_a_switch)]
Text = Annotated[str, Field(min_length=1, coerce_numbers_to_str=True)]
# A relative path is read from the spec's own folder, wherever the command runs.
SpecPath = Annotated[Path, AfterValidator(_beside_spec)]


Memory = Annotated[str, Field(pattern=shape(r"^[1-9][0-9]*(Mi|Gi)$", "write a whole number of Mi or Gi, like 4Gi"))]


def mebibytes(memory: Memory) -> int:
    return int(memory[:-2]) * (1024 if memory.endswith("Gi") else 1)
