"""The dynamic config file of a local cluster."""

import time
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from temporal_ops.adapters.files import to_yaml, write_whole
from temporal_ops.adapters.waiting import wait_until
from temporal_ops.core.dynamic_config import DynamicConfig
from temporal_ops.errors import OpsError
from temporal_ops.spec.document import read_document
from temporal_ops.targets.local.folder import ClusterFolder

_POLL_SECONDS = 5
_LOADED, _REFUSED = b"Updated dynamic config", b"Unable to update dynamic config"


def read(folder: ClusterFolder) -> DynamicConfig | None:
    if not folder.dynamic_config.exists():
        return None
    return read_document(folder.dynamic_config).data or {}


def replace(
    folder: ClusterFolder, config: DynamicConfig, servers: Iterable[str], *, logs_info: bool, always: bool = False
) -> None:
    """Write the file, and wait until each running server has read it. A file that one refuses is taken back."""
    file, text = folder.dynamic_config, to_yaml(config).encode()
    before = file.read_bytes() if file.exists() else b""
    if before == text and not always:
        return
    offsets = {folder.log(name): folder.log(name).stat().st_size for name in servers}
    write_whole(file, text)
    if offsets and not logs_info:
        # No API reads values back, and at this log level only a refusal is written.
        time.sleep(_POLL_SECONDS + 2)
    try:
        for log, offset in offsets.items():
            wait_until(partial(_has_loaded, log, offset, logs_info), f"{log.stem} to load the dynamic config", 60)
    except OpsError:
        write_whole(file, before)
        raise


def _has_loaded(log: Path, offset: int, logs_info: bool) -> bool:
    with log.open("rb") as file:
        # A shorter log has been rotated.
        file.seek(offset if offset <= log.stat().st_size else 0)
        written = file.read()
    if _REFUSED in written:
        raise OpsError(f"{log.stem} refused the dynamic config, so the old one stays; see {log}")
    return _LOADED in written or not logs_info
