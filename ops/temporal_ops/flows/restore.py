"""Takes a cluster back to a point in its backups, in place or on an empty machine."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from temporal_ops import terminal
from temporal_ops.adapters import temporal
from temporal_ops.adapters.backup import catalog, dumps, recovery
from temporal_ops.adapters.backup.store import Store
from temporal_ops.core import partitions, steps
from temporal_ops.core.backup import points
from temporal_ops.core.backup.points import Point
from temporal_ops.core.dynamic_config import DynamicConfig, wanted_config
from temporal_ops.core.endpoints import DatabaseLogin
from temporal_ops.errors import OpsError, Refused
from temporal_ops.flows import backup
from temporal_ops.flows.access import open_spec
from temporal_ops.spec.model import Spec
from temporal_ops.targets.base import Target
from temporal_ops.targets.choose import target_for
from temporal_ops.targets.local.target import LocalTarget

# A running database archives more often than this.
_QUIET = timedelta(minutes=2)


@dataclass(frozen=True)
class Restored:
    backup: str
    point: datetime
    """For the latest point, when the last replayed WAL was archived."""
    seconds: float
    """From the first change until the cluster served."""
    next_backup: str | None
    """The first of the fresh archive."""


async def restore(
    spec: Spec, backup_id: str | None, until: datetime | None, approve: Callable[[Point], None], *, replay: bool = False
) -> Restored:
    target = target_for(spec)
    with backup.store_of(spec) as store, target.lock():
        backups = catalog.backups(store)
        point = points.choose(backups, backup_id, until, datetime.now(UTC), replay=replay)
        if not backup_id and (rivalry := catalog.rivalry(store, backups, point.backup)):
            raise Refused(f"{rivalry}; choose one with --backup ID, and --replay or --time")
        points.check_fit(point, backups, spec)
        chain = catalog.check_restorable(store, point)
        runs = _runs(target)
        if until and not (point.backup.archive == backups[-1].archive and runs):
            # Only a running database has more WAL to archive as it stops.
            points.check_reach(point.backup, chain, until)
        if owner := _external_login(spec):
            dumps.check_loadable(point.backup, owner)
            if not backup_id:
                points.check_source(point.backup, backups, dumps.source_of(owner))
        elif isinstance(target, LocalTarget):
            recovery.check_room(point.backup, target.folder.data)
        if chain and not runs and datetime.now(UTC) - (end := points.reach(point.backup, chain)) < _QUIET:
            terminal.note(
                f"warning: this archive was written to at {points.utc(end)}. If its cluster still runs elsewhere, "
                "stop that first: both would run the same workflows. To try a backup, use `temporal-ops backup verify`."
            )
        approve(point)
        began = time.monotonic()
        if owner:
            _replace_external(spec, target, store, point, owner)
        else:
            _replace_bundled(spec, target, point)
        reached = points.reach(point.backup, catalog.chain_of(store, point.backup) if point.replay else None)
        _perform(target, steps.Converge(f"Starting {spec.name}", _first_config(spec, point)))
        async with open_spec(spec) as access:
            await temporal.prove_serving(access.client)
        seconds = time.monotonic() - began
        return Restored(point.backup.id, point.time or reached, seconds, await _protect(spec))


def discard_replaced(spec: Spec) -> None:
    side = backup.side_of(spec)
    with target_for(spec).lock():
        if owner := _external_login(spec):
            dumps.discard_replaced(owner)
        else:
            side.discard_replaced()


def _replace_bundled(spec: Spec, target: Target, point: Point) -> None:
    _perform(target, steps.Stop(f"Stopping {spec.name}"))
    try:
        with terminal.working(f"Restoring {point}"):
            backup.side_of(spec).restore(point)
    except OpsError as error:
        raise OpsError(
            f"{error}\nNo data was replaced, and {spec.name} is stopped. Restore again, or start it as it was with "
            "`temporal-ops apply`."
        ) from None


def _replace_external(spec: Spec, target: Target, store: Store, point: Point, owner: DatabaseLogin) -> None:
    with dumps.downloaded(store, point.backup) as folder:
        _perform(target, steps.Stop(f"Stopping {spec.name}"))
        with terminal.working(f"Restoring {point}"):
            dumps.replace(folder, point.backup, owner)


def _first_config(spec: Spec, point: Point) -> DynamicConfig:
    """The backup may hold tasks in partitions that the spec has dropped since. `apply` drops them once they drain."""
    wanted = wanted_config(spec)
    return partitions.stages(point.backup.dynamic_config or wanted, wanted, spec.cluster.version, ()).second


async def _protect(spec: Spec) -> str | None:
    """Until its archive has a backup, nothing that the restored cluster does can be recovered."""
    try:
        return (await backup.create(spec, if_due=not spec.database.external)).id
    except OpsError as error:
        terminal.note(f"warning: the restored cluster has no backup yet; run `temporal-ops backup create`: {error}")
        return None


def _runs(target: Target) -> bool:
    return any(component.running for component in target.observe().components)


def _external_login(spec: Spec) -> DatabaseLogin | None:
    external = spec.database.external
    return DatabaseLogin.external(external, backup.side_of(spec).read_secret(external.password)) if external else None


def _perform(target: Target, step: steps.TargetStep) -> None:
    with terminal.working(step.reason):
        target.perform(step)
