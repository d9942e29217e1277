"""A YAML file that a user wrote: its data, and the line of each value."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import yaml

from temporal_ops.errors import Refused

MAX_BYTES = 5_000_000
MAX_DEPTH = 40
MAX_VALUES = 500_000

Location = Sequence[str | int]


@dataclass(frozen=True)
class Fault:
    location: Location
    message: str


class _Loader(yaml.CSafeLoader):
    """Reads scalars by YAML 1.2's rules, so that `no`, `1:30` and dates stay text. Keys are always text."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {}  # type: ignore[misc]

    def flatten_mapping(self, node: yaml.MappingNode) -> None:
        first_lines: dict[str, int] = {}
        if not hasattr(node, "flattened"):
            for key, _ in node.value:
                if not isinstance(key, yaml.ScalarNode):
                    raise yaml.MarkedYAMLError(problem="a key must be plain text", problem_mark=key.start_mark)
                if key.value in first_lines:
                    problem = f"duplicate key {key.value!r}, first given on line {first_lines[key.value]}; keep one"
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                first_lines[key.value] = key.start_mark.line + 1
                if key.value != "<<":
                    key.tag = self.DEFAULT_SCALAR_TAG
        # An anchored mapping is visited again by each merge, when its own merged keys would look repeated.
        node.flattened = True  # type: ignore[attr-defined]
        super().flatten_mapping(node)


for _kind, _pattern in {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?(0|[1-9][0-9_]{0,30})",
    "float": r"[-+]?([0-9]+\.[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?|[-+]?[0-9]+[eE][-+]?[0-9]+",
    "merge": r"<<",
}.items():
    _Loader.add_implicit_resolver(f"tag:yaml.org,2002:{_kind}", re.compile(f"^(?:{_pattern})$"), None)


_PASTED = {
    b"\t": "indent with spaces, not tabs",
    "\N{NO-BREAK SPACE}".encode(): "a non-breaking space is on or above this line; retype it as a plain one",
    b"```": "remove the ``` lines, which belong to Markdown",
}


@dataclass(frozen=True)
class Document:
    path: Path
    data: Any
    root: yaml.Node | None

    def line_of(self, location: Location) -> int:
        """The line of the value at `location`, or of its nearest parent that the file holds."""
        node, line = self.root, 0
        for part in location:
            if isinstance(node, yaml.MappingNode):
                if found := [pair for pair in node.value if pair[0].value == part]:
                    key, node = found[-1]
                    line = key.start_mark.line
            elif isinstance(node, yaml.SequenceNode) and isinstance(part, int) and part < len(node.value):
                node = node.value[part]
                line = node.start_mark.line
        return line + 1

    def refuse(self, faults: Iterable[Fault]) -> None:
        """Raise one error that lists every fault in file order, if there is any."""
        lines = []
        for fault in faults:
            place = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in fault.location)
            line = self.line_of(fault.location)
            lines.append((line, ": ".join(filter(None, [f"{self.path}:{line}", place.lstrip("."), fault.message]))))
        if lines:
            raise Refused("\n".join(text for _, text in sorted(dict.fromkeys(lines), key=lambda pair: pair[0])))


def read_document(path: Path) -> Document:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise Refused(f"cannot read {path}: {error.strerror}") from None
    if len(content) > MAX_BYTES:
        raise Refused(f"{path} is over the limit of {MAX_BYTES // 1_000_000} MB")
    try:
        _refuse_runaway(content)
        loader = _Loader(content)
        root = loader.get_single_node()
        return Document(path, root and loader.construct_document(root), root)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line if error.problem_mark else 0
        cause = ", ".join(filter(None, [error.context, error.problem]))
        # The parser notices some of these a line late.
        nearby = b"\n".join(content.splitlines()[max(line - 1, 0) : line + 1])
        cause += "".join(f"; {cure}" for sign, cure in _PASTED.items() if sign in nearby)
        raise Refused(f"{path}:{line + 1}: {cause}") from None
    except yaml.reader.ReaderError as error:
        line = content.count(b"\n", 0, error.position)
        raise Refused(f"{path}:{line + 1}: {error.reason}; save the file as UTF-8 text") from None
    except ValueError as error:
        raise Refused(f"{path}: a value does not fit its tag: {error}") from None


def _refuse_runaway(content: bytes) -> None:
    """Measure the document as it would be with aliases expanded, before anything is built."""
    total = 0
    anchored: dict[str, tuple[int, int]] = {}  # Values and depth under each anchor.
    enclosing: list[tuple[str | None, int]] = []
    deepest = [0]
    for event in yaml.parse(content, yaml.CSafeLoader):
        if isinstance(event, yaml.AliasEvent):
            # An alias inside its own anchor would never end.
            endless = any(anchor == event.anchor for anchor, _ in enclosing)
            values, depth = (MAX_VALUES, 0) if endless else anchored.get(str(event.anchor), (1, 0))
            total += values
            deepest[-1] = max(deepest[-1], len(enclosing) + depth)
        elif isinstance(event, yaml.CollectionStartEvent):
            enclosing.append((event.anchor, total))
            deepest.append(len(enclosing))
            total += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            (anchor, before), depth = enclosing.pop(), deepest.pop()
            deepest[-1] = max(deepest[-1], depth)
            if anchor:
                anchored[anchor] = (total - before, depth - len(enclosing))
        elif isinstance(event, yaml.ScalarEvent):
            weight = 1 + len(event.value) // 100
            total += weight
            if event.anchor:
                anchored[event.anchor] = (weight, 0)
        mark: Any = event.start_mark
        if deepest[-1] > MAX_DEPTH:
            raise yaml.MarkedYAMLError(problem=f"nested deeper than {MAX_DEPTH} levels", problem_mark=mark)
        if total > MAX_VALUES:
            problem = f"holds more than {MAX_VALUES:,} values once its aliases are expanded"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=mark)
