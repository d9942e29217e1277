"""Reads a spec and validates it, offline."""

from pathlib import Path

from temporal_ops.errors import Refused
from temporal_ops.spec.document import read_document
from temporal_ops.spec.load import validate
from temporal_ops.spec.model import Spec


def load_spec(path: Path) -> Spec:
    """The only way that commands read a spec."""
    if not path.exists():
        raise Refused(f"there is no {path}; write one with `temporal-ops init`, or name yours with -f")
    return validate(read_document(path), Spec)
