"""Writes files so that no reader, and no crash, ever sees half of one."""

import os
import tempfile
from pathlib import Path
from typing import Any

import yaml


def write_whole(path: Path, content: str | bytes, mode: int = 0o644) -> None:
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fchmod(descriptor, mode)
            os.fsync(descriptor)
        Path(draft).replace(path)
    finally:
        Path(draft).unlink(missing_ok=True)


def write_tree(folder: Path, files: dict[str, str]) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        write_whole(folder / name, content)


class _Dumper(yaml.CSafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def _text(dumper: _Dumper, text: str) -> yaml.Node:
    # Go's YAML reads some plain scalars as numbers that Python's leaves as text, such as 1e3 and 0o17.
    numeric = text[:1] in tuple("0123456789+-.") or text in ("y", "Y", "n", "N")
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style='"' if numeric else None)


_Dumper.add_representer(str, _text)


def to_yaml(data: Any) -> str:
    return yaml.dump(data, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=120)
