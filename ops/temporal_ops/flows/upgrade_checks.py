"""What is checked before a hop and after it. Each check returns what it saw, or raises."""

import asyncio
import shutil
import time
from datetime import timedelta

from temporalio.api.workflowservice.v1 import GetSystemInfoRequest
from temporalio.service import RPCError

from temporal_ops.adapters import migration, shards
from temporal_ops.adapters.waiting import wait_until
from temporal_ops.core.endpoints import DatabaseLogin
from temporal_ops.core.releases import Store
from temporal_ops.core.upgrade_effects import Effects, readable_size
from temporal_ops.core.upgrade_path import Hop
from temporal_ops.errors import OpsError, Unreachable
from temporal_ops.flows.access import open_spec
from temporal_ops.flows.upgrade_plan import database_of
from temporal_ops.spec.base import format_duration
from temporal_ops.spec.cluster import minor_of
from temporal_ops.spec.model import Spec
from temporal_ops.targets.choose import target_for
from temporal_ops.targets.local.target import LocalTarget
from temporal_smoke.expectations import is_reserved
from temporal_smoke.results import CannotJudge

_SOAK_ROUND_SECONDS = 15
_OPEN_TRANSACTION_SECONDS = 20
_FIRST_WITH_CHASM_TABLE = 31


async def preflight(old: Spec, effects: Effects) -> str:
    await _healthy(old)
    seen = [f"all {old.cluster.shards} shards answer on {effects.hop.old}"]
    if reason := why_not_back(old, effects.hop):
        raise OpsError(reason)
    with database_of(old) as database:
        if database:
            for store, table in {(step.store, table) for step in effects.migrations for table in step.rewrites}:
                _wait_for_open_transactions(database, store, table)
    if needed := effects.disk_needed:
        seen.append(_enough_disk(old, needed))
    return "; ".join(seen)


def _wait_for_open_transactions(database: DatabaseLogin, store: Store, table: str) -> None:
    """The schema tool would wait for them without limit, and every other query would queue behind it."""
    lasting = migration.transactions_on(database, store, table)

    def ended() -> bool:
        lasting.intersection_update(migration.transactions_on(database, store, table))
        return not lasting

    try:
        wait_until(ended, f"open transactions on {table} to end", _OPEN_TRANSACTION_SECONDS)
    except OpsError as timeout:
        processes = ", ".join(str(pid) for pid, _ in sorted(lasting))
        raise OpsError(f"{timeout}; end them (PostgreSQL process {processes}), such as a dump or a report") from None


def _enough_disk(spec: Spec, needed: int) -> str:
    target = target_for(spec)
    if spec.database.external or not isinstance(target, LocalTarget):
        return f"the database needs {readable_size(needed)} of free disk, which cannot be checked from here"
    free = shutil.disk_usage(target.folder.path).free
    sizes = f"{readable_size(needed)} of disk needed, {readable_size(free)} free"
    if free < needed:
        raise OpsError(f"{sizes} in {target.folder.path}; free some")
    return sizes


def why_not_back(running: Spec, back: Hop) -> str | None:
    """Why the older version of a hop could not carry on from where the newer one is."""
    if not minor_of(back.new) < _FIRST_WITH_CHASM_TABLE <= minor_of(back.old):
        return None
    with database_of(running) as database:
        found = migration.namespaces_with_chasm_executions(database) if database else []
    if not (users := [name for name in found if not is_reserved(name)]):
        return None
    return (
        f"{back.new} would not find the open standalone activities or other CHASM executions "
        f"that {back.old} has started in {', '.join(users)}"
    )


async def shards_loaded(spec: Spec) -> str:
    await _healthy(spec)
    return f"all {spec.cluster.shards} shards answer on {spec.cluster.version}"


async def soak(spec: Spec, duration: timedelta) -> str:
    """One bad round is forgiven, since a node may be drained at any time. Two in a row, or three in all, are not."""
    if not duration:
        raise CannotJudge("the soak time is 0")
    end = time.monotonic() + duration.total_seconds()
    rounds, bad_rounds, last_was_bad = 0, 0, False
    while last_was_bad or time.monotonic() < end:
        await asyncio.sleep(_SOAK_ROUND_SECONDS if last_was_bad else min(_SOAK_ROUND_SECONDS, end - time.monotonic()))
        rounds += 1
        try:
            await _healthy(spec)
            last_was_bad = False
        except (OpsError, RPCError):
            bad_rounds += 1
            if last_was_bad or bad_rounds == 3:
                raise
            last_was_bad = True
    healthy = f"{rounds - bad_rounds} of {rounds} rounds"
    return f"every process ran and every shard answered in {healthy} over {format_duration(duration)}"


def count_dead_letters(spec: Spec) -> int | None:
    with database_of(spec) as database:
        return migration.dead_letters(database) if database else None


async def no_new_dead_letters(spec: Spec, before: int | None) -> str:
    if before is None or (now := count_dead_letters(spec)) is None:
        raise CannotJudge("the database is out of reach from here; see `tdbg dlq list`")
    if now > before:
        raise OpsError(f"the server gave up on {now - before} history tasks during this hop; see `tdbg dlq list`")
    return "the server gave up on no history task"


async def _healthy(spec: Spec) -> None:
    if down := [part for part in target_for(spec).observe().components if not part.running]:
        raise Unreachable("; ".join(f"{part.name} is not running ({part.detail})" for part in down))
    async with open_spec(spec) as access:
        info = await access.client.workflow_service.get_system_info(GetSystemInfoRequest(), retry=True)
        if info.server_version != spec.cluster.version:
            raise OpsError(f"the server says that it is {info.server_version}, not {spec.cluster.version}")
        if silent := await shards.silent_shard(access.client, spec.cluster.shards):
            raise Unreachable(silent)
