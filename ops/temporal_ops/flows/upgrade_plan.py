"""What stands between a cluster and the version in its spec. Changes nothing."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass

from temporalio.service import RPCError

from temporal_ops.adapters import migration, open_hop
from temporal_ops.adapters.open_hop import OpenHop
from temporal_ops.adapters.stored_cluster import read_stored
from temporal_ops.core.dynamic_config import DynamicConfig
from temporal_ops.core.endpoints import DatabaseLogin
from temporal_ops.core.releases import Store, numbers_of, release
from temporal_ops.core.spec_check import spec_faults
from temporal_ops.core.steps import Step
from temporal_ops.core.upgrade_config import rolling_config, spec_at
from temporal_ops.core.upgrade_effects import Effects, TableSize
from temporal_ops.core.upgrade_path import Hop, hops, refuse_unsafe_hop
from temporal_ops.errors import Refused, Unreachable
from temporal_ops.flows.access import open_spec
from temporal_ops.spec.model import Spec
from temporal_ops.targets.choose import target_for


@dataclass(frozen=True)
class Upgrade(Step):
    """One hop, or the rest of one."""


@dataclass(frozen=True)
class Ahead:
    start: Spec
    """The spec, held at the version that runs."""
    unfinished: OpenHop | None
    effects: list[Effects]

    @property
    def steps(self) -> list[Step]:
        steps: list[Step] = []
        if hop := self.unfinished:
            rest = "its rollback was cut short" if hop.failure else "its gates have not passed yet"
            steps.append(Upgrade(f"settle the hop {Hop(hop.old, hop.new)}: {rest}"))
        for effects in self.effects:
            verb = "upgrade" if numbers_of(effects.hop.new) > numbers_of(effects.hop.old) else "downgrade"
            steps.append(Upgrade(f"{verb} {effects.hop}", details=tuple(effects.lines())))
        return steps


async def preview(spec: Spec) -> Ahead | None:
    """None if nothing is deployed, or if the spec's version runs and has passed its gates."""
    deployment = target_for(spec).observe()
    if deployment.version is None:
        return None
    start = spec_at(spec, deployment.version, deployment.dynamic_config)
    path = hops(deployment.version, spec)
    unfinished = None
    # `apply` asks this too, and must get on with mending a cluster that does not answer.
    with suppress(Unreachable, RPCError):
        if any(part.running for part in deployment.components):
            unfinished = await unfinished_hop(start)
    if not path:
        return Ahead(start, unfinished, []) if unfinished else None
    return Ahead(start, unfinished, effects_of(spec, path, deployment.dynamic_config))


async def unfinished_hop(running: Spec) -> OpenHop | None:
    """A hop whose roll never finished leaves nothing to resume: it is taken again from its start."""
    async with open_spec(running) as access:
        hop = await open_hop.read(access.client)
    return hop if hop and hop.new == running.cluster.version else None


def effects_of(spec: Spec, path: list[Hop], deployed: DynamicConfig | None) -> list[Effects]:
    """Refuses a path that the database or the spec rules out."""
    schemas: Mapping[Store, str] = release(path[0].old).schemas
    sizes: dict[str, TableSize] = {}
    with database_of(spec_at(spec, path[0].old, deployed)) as database, suppress(Unreachable):
        if database:
            stored = read_stored(database)
            schemas, sizes = stored.schemas, migration.table_sizes(database)
            refuse_unsafe_hop(path[0].old, schemas, path[0].new, stored.newest_version)
    effects = []
    for hop in path:
        old, new = spec_at(spec, hop.old, deployed), spec_at(spec, hop.new, deployed)
        _refuse_faults(old)
        effects.append(Effects(hop, schemas, sizes, rolling_config(old, new)))
        schemas = effects[-1].schemas_after
    return effects


@contextmanager
def database_of(spec: Spec) -> Iterator[DatabaseLogin | None]:
    """None while the cluster is stopped, and where this machine cannot reach its database."""
    with ExitStack() as stack:
        try:
            database = stack.enter_context(target_for(spec).connect()).database
        except Unreachable:
            database = None
        yield database


def _refuse_faults(passing: Spec) -> None:
    if faults := [f"  {'.'.join(map(str, fault.location))}: {fault.message}" for fault in spec_faults(passing)]:
        version = passing.cluster.version
        heading = f"the upgrade passes through {version}, which cannot run this spec; upgrade first, then make these:"
        raise Refused("\n".join([heading, *faults]))
