"""Whether the server can read a dynamic-config value as its key's type. If not, it uses the built-in default."""

import json
import re
from collections.abc import Iterator
from typing import Any

from temporal_ops.core.releases import Shape
from temporal_ops.spec.document import Fault, Location
from temporal_ops.spec.load import nearest

_NUMBER = r"(\d+\.?\d*|\.\d+)"
_DURATION = re.compile(rf"{_NUMBER}|[-+]?({_NUMBER}(ns|us|µs|ms|s|m|h|d))+", re.ASCII)
_TRUE_WORDS = ("1", "t", "T", "true", "True", "TRUE")
_FALSE_WORDS = ("0", "f", "F", "false", "False", "FALSE")

_EXPECTED = {
    "bool": "true or false",
    "int": "a whole number",
    "float": "a number",
    "duration": "a duration like 30s, 5m, 2h or 7d",
    "string": "text",
    "list": "a list",
    "map": "`key: value` pairs",
    "fields": "`key: value` pairs",
}


def shown(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)


def switched_on(value: Any) -> bool:
    """A switch's value. For a gradual change, the one that it ends at."""
    if isinstance(value, dict):
        value = field_of(value, "New")
    return value is True or value in _TRUE_WORDS


def field_of(value: dict[str, Any], name: str) -> Any:
    """The server ignores the case of a field's name."""
    return next((inner for given, inner in value.items() if given.lower() == name.lower()), None)


def value_faults(value: Any, shape: Shape, at: Location, *, nested: bool = False) -> Iterator[Fault]:
    kind, inner = (shape, None) if isinstance(shape, str) else next(iter(shape.items()))
    if kind == "gradual":
        steps = {"fields": {"Old": inner, "New": inner, "Start": "any", "End": "any"}}
        yield from value_faults(value, steps if isinstance(value, dict) else shape[kind], at)  # type: ignore[index]
    elif not _fits(value, kind, nested=nested):
        yield Fault(at, f"expected {_EXPECTED.get(kind, 'a value')}, not {shown(value)}{_hint(value, kind)}")
    elif kind == "list":
        for index, item in enumerate(value):
            yield from value_faults(item, inner or "any", (*at, index), nested=True)
    elif kind == "map":
        for name, item in value.items():
            yield from value_faults(item, inner or "any", (*at, name), nested=True)
    elif kind == "fields":
        yield from _field_faults(value, inner or {}, at)


def _field_faults(value: dict[str, Any], fields: dict[str, Shape], at: Location) -> Iterator[Fault]:
    for name, item in value.items():
        if shape := field_of(fields, name):
            yield from value_faults(item, shape, (*at, name), nested=True)
        else:
            guess = nearest(name, fields)
            cure = f"did you mean {guess}?" if guess else f"the fields are {', '.join(fields)}"
            yield Fault((*at, name), f"unknown field, which the server would ignore; {cure}")


def _fits(value: Any, kind: str, *, nested: bool) -> bool:
    """Inside a structure the server takes 2.0 as a whole number, but no text as a switch."""
    whole = type(value) is int and -(2**63) <= value < 2**63
    number = whole or type(value) is float
    match kind:
        case "bool":
            return isinstance(value, bool) or (not nested and value in _TRUE_WORDS + _FALSE_WORDS)
        case "int":
            return whole or (nested and type(value) is float and value.is_integer())
        case "float":
            return number
        case "duration":
            return number or (isinstance(value, str) and _DURATION.fullmatch(value) is not None)
        case "string":
            return isinstance(value, str)
        case "list":
            return isinstance(value, list)
        case "map" | "fields":
            return isinstance(value, dict)
    return value is not None


def _hint(value: Any, kind: str) -> str:
    if kind in ("int", "float") and isinstance(value, str) and re.fullmatch(rf"-?{_NUMBER}", value):
        return "; write it without quotes or leading zeros"
    if kind == "int" and type(value) is float and value.is_integer():
        return f"; write {value:.0f}"
    if kind == "string" and isinstance(value, int | float):
        return "; put it in quotes"
    return ""
