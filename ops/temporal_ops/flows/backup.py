"""Takes and lists the backups of the cluster in a spec."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from temporal_ops import terminal
from temporal_ops.adapters.backup import catalog
from temporal_ops.adapters.backup.agent import Agent
from temporal_ops.adapters.backup.store import Store, credentials, open_store
from temporal_ops.core.backup import points
from temporal_ops.core.backup.config import AgentConfig, agent_config
from temporal_ops.core.backup.records import Manifest, Verification
from temporal_ops.errors import Refused, Unreachable
from temporal_ops.flows.access import open_spec
from temporal_ops.spec.model import Spec
from temporal_ops.targets.backup_side import BackupSide
from temporal_ops.targets.choose import target_for

State = Literal["verified", "unverified", "failed", "damaged"]


@dataclass(frozen=True)
class Entry:
    id: str
    kind: str
    version: str
    finished: datetime
    size: int
    state: State
    detail: str


@dataclass(frozen=True)
class Window:
    start: datetime
    end: datetime


@dataclass(frozen=True)
class Listing:
    backups: list[Entry]
    windows: list[Window]
    """Every instant in one of these can be recovered."""
    problems: list[str]


def side_of(spec: Spec) -> BackupSide:
    if spec.backup is None:
        raise Refused(f"{spec.name} has no backups; add `backup: {{destination: ...}}` to its spec")
    return target_for(spec).backups


@contextmanager
def store_of(spec: Spec) -> Iterator[Store]:
    side = side_of(spec)
    assert spec.backup
    with open_store(spec.backup, credentials(spec.backup, side.read_secret)) as store:
        yield store


def latest(spec: Spec) -> Manifest | None:
    with store_of(spec) as store:
        return catalog.newest(store)


async def create(spec: Spec, *, if_due: bool = False) -> Manifest:
    """Takes no lock on the target. With `if_due`, a recent enough backup will do."""
    with store_of(spec) as store, terminal.working(f"Backing up {spec.name}"):
        # Wrong keys read better here than in barman's words.
        catalog.newest(store)
        if spec.database.external:
            await dump_into(store, spec, if_due=if_due)
        else:
            side_of(spec).take(if_due=if_due)
        return points.find(catalog.backups(store), None)


async def dump_into(store: Store, spec: Spec, *, if_due: bool = False) -> None:
    deployment = target_for(spec).observe()
    async with open_spec(spec) as access:
        if access.database is None or deployment.version is None:
            raise Unreachable(f"this machine cannot reach the database of {spec.name}, so it cannot dump it")
        deployed = spec.with_version(deployment.version).model_copy(update={"backup": store.settings})
        config = AgentConfig.model_validate_json(agent_config(deployed, deployment.dynamic_config or {}))
        Agent(store, config, access.database, access.options).take(if_due=if_due)


def listing(spec: Spec) -> Listing:
    with store_of(spec) as store:
        backups = catalog.backups(store)
        verifications = {verification.backup: verification for verification in catalog.verifications(store)}
        archives = catalog.archives_of(store, backups)
        rivalry = catalog.rivalry(store, backups, backups[-1]) if backups else None
    found = Listing([], [], [f"{rivalry}; give each its own"] if rivalry else [])
    for backup in backups:
        chain, fault = catalog.examine(backup, archives[backup.archive])
        state, detail = _judge(fault, verifications.get(backup.id))
        found.backups.append(Entry(backup.id, backup.kind, backup.version, backup.finished, backup.size, state, detail))
        if state in ("damaged", "failed"):
            found.problems.append(f"backup {backup.id}: {detail}")
        elif chain:
            _extend(found.windows, Window(backup.finished, points.reach(backup, chain)))
            gap = f"WAL segment {chain.missing} is missing from {backup.archive}, so a replay ends before it"
            if chain.missing and gap not in found.problems:
                found.problems.append(gap)
    return found


def _judge(fault: str | None, verification: Verification | None) -> tuple[State, str]:
    if fault:
        return "damaged", fault
    if verification is None:
        return "unverified", "no server has run on it yet"
    when = points.utc(verification.time)
    if verification.failure:
        return "failed", f"verification failed at {when}: {verification.failure.splitlines()[0]}"
    return "verified", f"at {when}; serving after {verification.recovery_seconds:.0f} s"


def _extend(windows: list[Window], window: Window) -> None:
    if windows and window.start <= windows[-1].end:
        windows[-1] = Window(windows[-1].start, max(windows[-1].end, window.end))
    else:
        windows.append(window)
