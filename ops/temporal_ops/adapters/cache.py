"""The folder of fetched programs, shared by every cluster on the machine."""

import os
import shutil
from collections.abc import Callable
from pathlib import Path

import platformdirs

from temporal_ops import terminal


def cache_root() -> Path:
    if chosen := os.environ.get("TEMPORAL_OPS_CACHE"):
        return Path(chosen).absolute()
    # Under root, PostgreSQL runs as another user, who cannot enter root's home.
    return Path("/var/cache/temporal-ops") if os.geteuid() == 0 else platformdirs.user_cache_path("temporal-ops")


def cached(name: str, doing: str, fill: Callable[[Path], object]) -> Path:
    """The cache's folder `name`, filled first if need be. It counts only once `fill` has returned."""
    folder = cache_root() / name
    complete = folder / ".complete"
    if complete.exists():
        return folder
    import filelock

    # Programs must be readable by the user that PostgreSQL runs as, whatever the caller's umask.
    umask = os.umask(0o022)
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(f"{folder}.lock"):
            if not complete.exists():
                # Filled in place, because conda packages record their own path.
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir()
                try:
                    with terminal.working(doing):
                        fill(folder)
                except BaseException:
                    shutil.rmtree(folder, ignore_errors=True)
                    raise
                complete.touch()
    finally:
        os.umask(umask)
    return folder
