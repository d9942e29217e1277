"""Reads a spec, or a bare dynamic config, and validates it offline."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from temporal_ops.core.config_check import config_faults
from temporal_ops.core.dynamic_config import our_defaults
from temporal_ops.core.spec_check import release_warnings, spec_faults
from temporal_ops.errors import Refused
from temporal_ops.spec.cluster import DEFAULT_VERSION, parse_version
from temporal_ops.spec.document import Document, Fault, read_document
from temporal_ops.spec.load import validate
from temporal_ops.spec.model import Spec


def load_spec(path: Path) -> Spec:
    """The only way that commands read a spec."""
    if not path.exists():
        raise Refused(f"there is no {path}; write one with `temporal-ops init`, or name yours with -f")
    document = read_document(path)
    try:
        spec = validate(document, Spec)
    except Refused:
        _refuse_in_parts(document)
        raise
    document.refuse(spec_faults(spec))
    return spec


def check_dynamic_config(path: Path, version: str) -> list[str]:
    """Check a file in Temporal's own format. Returns the warnings."""
    version = server_version(version)
    document = read_document(path)
    config = {} if document.data is None else document.data
    document.refuse(config_faults(config, version))
    return list(release_warnings(list(config), version))


def server_version(given: str) -> str:
    try:
        return parse_version(given)
    except ValueError as error:
        raise Refused(f"--server-version: {error}") from None


def _refuse_in_parts(document: Document) -> None:
    """A fault in one part of a spec should not hide those of its dynamic config."""
    if not isinstance(document.data, dict) or not (version := _version_in(document.data)):
        return
    rest = dict(document.data)
    defaults = our_defaults(Spec(name="any").with_version(version))
    faults = config_faults(rest.pop("dynamicConfig", None) or {}, version, defaults)
    reports = []
    try:
        validate(replace(document, data=rest), Spec)
    except Refused as refusal:
        reports.append(str(refusal))
    try:
        document.refuse(Fault(("dynamicConfig", *fault.location), fault.message) for fault in faults)
    except Refused as refusal:
        reports.append(str(refusal))
    if reports:
        raise Refused("\n".join(reports))


def _version_in(data: dict[str, Any]) -> str | None:
    try:
        return parse_version((data.get("cluster") or {}).get("version") or DEFAULT_VERSION)
    except (ValueError, AttributeError):
        return None
