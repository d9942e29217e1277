"""Turns a document into a model, or into faults that name the line and the cure."""

import difflib
import typing
from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from temporal_ops.spec.base import SHAPE_HINTS
from temporal_ops.spec.document import Document, Fault, Location

ModelType = TypeVar("ModelType", bound=BaseModel)

_PLAIN_WORDS = {
    "missing": "this key is required",
    "model_type": "expected `key: value` pairs here",
    "dict_type": "expected `key: value` pairs here",
    "list_type": "expected a list here: put `- ` before each entry, or write [...]",
}


def validate(document: Document, model: type[ModelType]) -> ModelType:
    data = {} if document.data is None else document.data
    if isinstance(data, dict):
        # Top-level `x-` keys are a home for anchors.
        data = {key: value for key, value in data.items() if not key.startswith("x-")}
    try:
        return model.model_validate(data, context={"folder": document.path.absolute().parent})
    except ValidationError as invalid:
        document.refuse(Fault(error["loc"], _explain(error, model)) for error in invalid.errors())
        raise


def nearest(name: str, known: Iterable[str]) -> str | None:
    spellings = {candidate.lower(): candidate for candidate in known}
    matches = difflib.get_close_matches(name.lower(), spellings, n=1)
    return spellings[matches[0]] if matches else None


def _explain(error: ErrorDetails, model: type[BaseModel]) -> str:
    if error["type"] == "extra_forbidden":
        return _explain_unknown_key(error["loc"], model)
    if error["type"] == "string_pattern_mismatch":
        return SHAPE_HINTS.get(error["ctx"]["pattern"], error["msg"])
    return _PLAIN_WORDS.get(error["type"]) or error["msg"].removeprefix("Value error, ")


def _explain_unknown_key(location: Location, model: type[BaseModel]) -> str:
    *parents, key = location
    paths = list(_key_paths(model))
    names = [part for part in parents if any(part in path for path in paths)]
    siblings = [path[-1] for path in paths if list(path[:-1]) == names]
    homes = [".".join(path[:-1]) or "the top level" for path in paths if path[-1] == key]
    guess = nearest(str(key), siblings)
    if homes:
        return f"unknown key here; it belongs under {' or '.join(homes)}"
    return f"unknown key; did you mean {guess}?" if guess else f"unknown key; the keys here are {', '.join(siblings)}"


def _key_paths(annotation: Any) -> Iterator[tuple[str, ...]]:
    if isinstance(annotation, type) and not typing.get_args(annotation) and issubclass(annotation, BaseModel):
        for name, field in annotation.model_fields.items():
            key = field.alias or name
            yield (key,)
            yield from ((key, *rest) for rest in _key_paths(field.annotation))
    for argument in typing.get_args(annotation):
        yield from _key_paths(argument)
