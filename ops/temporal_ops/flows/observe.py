"""Looks at a cluster through its target, its frontend and its database. Changes nothing."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace

from temporal_ops.adapters import namespaces, temporal, visibility_indexes
from temporal_ops.adapters.database_checks import Demand, database_faults
from temporal_ops.adapters.stored_cluster import read_stored
from temporal_ops.core import guards
from temporal_ops.core.dynamic_config import wanted_config
from temporal_ops.core.endpoints import DatabaseLogin
from temporal_ops.core.observed import Observed
from temporal_ops.core.stranding import Reach
from temporal_ops.errors import Unreachable
from temporal_ops.flows.access import open_spec
from temporal_ops.spec.model import Spec
from temporal_ops.targets.base import Target

_SERVICES_PER_SERVER = 4


async def observe(spec: Spec, target: Target, doomed: Collection[str] = ()) -> Observed:
    observed = Observed(target.observe())
    if any(component.running for component in observed.deployment.components):
        observed = await _while_running(spec, observed, doomed)
    # The other targets check an external database from where their servers run.
    if (local := spec.target.local) and (external := spec.database.external):
        login = DatabaseLogin.external(external, external.password.read())
        if observed.deployment.outdated:
            guards.refuse(database_faults(login, spec.cluster, Demand(_SERVICES_PER_SERVER * local.instances)))
        if observed.stored is None:
            observed = _with_database(spec, observed, login)
    return observed


async def _while_running(spec: Spec, observed: Observed, doomed: Collection[str]) -> Observed:
    try:
        async with open_spec(spec) as access:
            await temporal.prove_serving(access.client)
            observed = replace(observed, server=await namespaces.observe(access.client, spec.namespaces, doomed))
            with suppress(Unreachable):
                return _with_database(spec, observed, access.database) if access.database else observed
            return observed
    except Unreachable as error:
        return replace(observed, silence=str(error))


def _with_database(spec: Spec, observed: Observed, login: DatabaseLogin) -> Observed:
    stored = read_stored(login, Reach(wanted_config(spec), spec.cluster.version).may_miss)
    in_use = observed.server is not None and stored.shards is not None and "visibility" in stored.schemas
    stale = visibility_indexes.pending(login, spec.cluster.visibility_indexes) if in_use else 0
    return replace(observed, stored=stored, stale_indexes=stale)
