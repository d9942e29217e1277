"""Scratch clusters on this machine, and sealed copies of a real one in them."""

import socket
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import ExitStack, asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

from temporal_ops import terminal
from temporal_ops.adapters import server
from temporal_ops.adapters.backup import catalog
from temporal_ops.adapters.backup.recovery import Inspection
from temporal_ops.adapters.backup.store import Store, open_store
from temporal_ops.core import steps
from temporal_ops.core.backup import points
from temporal_ops.core.backup.points import Point
from temporal_ops.core.backup.records import Manifest
from temporal_ops.core.dynamic_config import wanted_config
from temporal_ops.errors import Refused
from temporal_ops.flows import backup
from temporal_ops.spec.backup import Backup
from temporal_ops.spec.database import Database
from temporal_ops.spec.dynamic_config import Entry
from temporal_ops.spec.local import PORTS_PER_CLUSTER, LocalSettings
from temporal_ops.spec.model import Spec, TargetChoice
from temporal_ops.targets.local import seal
from temporal_ops.targets.local.backups import scratch_folder
from temporal_ops.targets.local.folder import ClusterFolder
from temporal_ops.targets.local.ports import LOOPBACK, check_free
from temporal_ops.targets.local.target import LocalTarget

# Below the ports that the system hands out by itself.
_SCRATCH_PORTS = range(30000, 32700, PORTS_PER_CLUSTER)


@dataclass(frozen=True)
class Copy:
    spec: Spec
    """Of a running local cluster. It stays sealed whatever it is converged to."""
    manifest: Manifest
    seconds: float
    """From the start of the restore until it served."""


@contextmanager
def scratch_spec(spec: Spec, purpose: str = "scratch", folder: Path | None = None) -> Iterator[Spec]:
    """The spec as a lone local server, not yet started, and stopped and deleted on leaving.

    Its folder has a fixed name, so that the next run removes what a killed one left.
    """
    local = spec.target.local or LocalSettings()
    home = folder or scratch_folder(ClusterFolder(local.dir or spec.folder / ".temporal-ops" / spec.name), purpose)
    with ClusterFolder(home).lock(), _free_ports() as port:
        settings = {"dir": home / "copy", "port": port, "instances": 1, "monitoring": False}
        scratch = spec.model_copy(
            update={
                "target": TargetChoice().model_copy(update={"local": local.model_copy(update=settings)}),
                "cluster": spec.cluster.model_copy(update={"archival": None, "jwt": None, "ui": False}),
                "namespaces": [namespace.model_copy(update={"archive": False}) for namespace in spec.namespaces],
                "database": Database(),
                "backup": None,
            }
        )
        _remove(scratch)
        try:
            yield scratch
        finally:
            _remove(scratch)


@asynccontextmanager
async def sealed_copy(spec: Spec, backup_id: str | None = None) -> AsyncIterator[Copy]:
    """Of the latest archived point, or of one backup. A cluster with no backups is dumped as it runs."""
    with scratch_spec(spec, "rehearsal") as scratch:
        with ExitStack() as stack:
            if spec.backup:
                store = stack.enter_context(backup.store_of(spec))
            else:
                folder = stack.enter_context(TemporaryDirectory(prefix="temporal-ops-copy-"))
                store = stack.enter_context(open_store(Backup(destination=folder), {}))
                with terminal.working(f"Dumping {spec.name}, which has no backups"):
                    await backup.dump_into(store, spec)
            copy = start_copy(scratch, store, points.choose(catalog.backups(store), backup_id, None, datetime.now(UTC)))
        yield copy


def start_copy(scratch: Spec, store: Store, point: Point, inspect: Inspection | None = None) -> Copy:
    """With the release and the dynamic config that the backup records."""
    recorded = point.backup
    identity = {"version": recorded.version, "shards": recorded.identity.shards, "name": recorded.identity.cluster_name}
    sealing = {key: [Entry(value=value)] for key, value in seal.SETTINGS.items()}
    spec = scratch.model_copy(
        update={
            "cluster": scratch.cluster.model_copy(update=identity),
            "dynamic_config": {**scratch.dynamic_config, **sealing},
        }
    )
    target = LocalTarget(spec)
    server.server_folder(recorded.version, target.settings.server)
    began = time.monotonic()
    with terminal.working(f"Restoring {point}, into a sealed copy"):
        target.backups.restore_from(store, point, sealed=True, inspect=inspect)
    with terminal.working(f"Starting Temporal {recorded.version} on the copy"):
        target.perform(steps.Converge("start the copy", recorded.dynamic_config or wanted_config(spec)))
    return Copy(spec, recorded, time.monotonic() - began)


def _remove(scratch: Spec) -> None:
    target = LocalTarget(scratch)
    target.supervisor.shut_down()
    target.folder.delete()
    with suppress(FileNotFoundError):
        target.folder.path.rmdir()


@contextmanager
def _free_ports() -> Iterator[int]:
    """The block's last port, which one server never uses, is held as its reservation."""
    for first in _SCRATCH_PORTS:
        with ExitStack() as stack:
            try:
                stack.enter_context(socket.create_server((LOOPBACK, first + PORTS_PER_CLUSTER - 1)))
                for port in range(first, first + PORTS_PER_CLUSTER - 1):
                    check_free(port, "the copy")
            except (OSError, Refused):
                continue
            yield first
            return
    raise Refused(f"a copy needs {PORTS_PER_CLUSTER} free ports in a row from {_SCRATCH_PORTS.start}; there are none")
