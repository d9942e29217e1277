"""Plans and makes the difference between a spec and its cluster."""

import itertools
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import cast

from temporalio.client import Client

from temporal_ops import terminal
from temporal_ops.adapters import namespaces, visibility_indexes
from temporal_ops.adapters.stored_cluster import record_release
from temporal_ops.core import guards, namespace_plan, steps
from temporal_ops.core.dynamic_config import wanted_config
from temporal_ops.core.endpoints import DatabaseLogin
from temporal_ops.core.observed import Deployment, Observed
from temporal_ops.core.plan import notes, plan, stranded_by_switch
from temporal_ops.core.stranding import Reach
from temporal_ops.errors import OpsError, Unreachable
from temporal_ops.flows.access import open_spec
from temporal_ops.flows.drain import await_drain
from temporal_ops.flows.observe import observe
from temporal_ops.flows.upgrade_plan import preview
from temporal_ops.spec.model import Spec
from temporal_ops.targets.base import Target
from temporal_ops.targets.choose import target_for

DEFAULT_PATIENCE = timedelta(minutes=10)
Approval = Callable[[Sequence[steps.Step]], None]

# One to start the cluster, one to change it, one for a task that came late, and one to find nothing left.
_MOST_ROUNDS = 4


@dataclass(frozen=True)
class Plan:
    steps: list[steps.Step]
    notes: list[str]
    observed: Observed


async def plan_changes(spec: Spec, doomed: Collection[str] = ()) -> Plan:
    """An upgrade first brings the cluster in line at the version that it runs."""
    ahead = await preview(spec)
    start = ahead.start if ahead else spec
    observed = await observe(start, target_for(start), doomed)
    planned = [*plan(start, observed, doomed), *(ahead.steps if ahead else ())]
    return Plan(planned, list(notes(start, observed, doomed)), observed)


async def apply(
    spec: Spec, doomed: Collection[str] = (), *, approve: Approval | None = None, patience: timedelta = DEFAULT_PATIENCE
) -> list[steps.Step]:
    """Return the steps that were performed. `approve` sees each plan first, and may raise."""
    target = target_for(spec)
    with target.lock():
        return await reconcile(spec, target, doomed, approve=approve, patience=patience)


async def reconcile(
    spec: Spec,
    target: Target,
    doomed: Collection[str] = (),
    *,
    approve: Approval | None = None,
    patience: timedelta = DEFAULT_PATIENCE,
) -> list[steps.Step]:
    """`apply`, for a caller who holds the target's lock."""
    done: list[steps.Step] = []
    for _ in range(_MOST_ROUNDS):
        observed = await observe(spec, target, doomed)
        if observed.server is None and done:
            raise Unreachable(observed.silence or f"{spec.name} has stopped again; see `temporal-ops status`")
        planned = plan(spec, observed, doomed)
        if observed.server is None:
            # Only what starts the cluster; the rest is planned again from what it then shows.
            planned = planned[:1]
        if approve:
            approve(planned)
        await _perform(spec, target, planned, patience)
        done += planned
        if observed.server and not _needs_another_look(spec, observed, planned):
            _conclude(spec, target, observed, doomed, changed=bool(done))
            return done
    raise OpsError("the cluster does not settle on the spec; `temporal-ops plan` shows what is left")


async def reconcile_server(spec: Spec, client: Client) -> list[steps.Step]:
    """Bring namespaces, search attributes and queue limits in line. Returns the steps that were performed."""
    server = await namespaces.observe(client, spec.namespaces)
    guards.refuse(guards.refusals(spec, Observed(Deployment(), server), wanted_config(spec)))
    planned = list(namespace_plan.server_steps(spec, server))
    await namespaces.perform_all(client, planned, _announce)
    return [*planned]


async def _perform(spec: Spec, target: Target, planned: Sequence[steps.PlannedStep], patience: timedelta) -> None:
    for on_server, group in itertools.groupby(planned, lambda step: isinstance(step, steps.ServerStep)):
        if on_server:
            async with open_spec(spec) as access:
                await namespaces.perform_all(access.client, cast("list[steps.ServerStep]", list(group)), _announce)
            continue
        for step in group:
            with terminal.working(step.reason):
                _tell_details(step)
                if isinstance(step, steps.TargetStep):
                    target.perform(step)
                else:
                    with target.connect() as endpoints:
                        assert endpoints.database, "these steps are planned only where the database was read"
                        await _on_database(spec, endpoints.database, step, patience)


async def _on_database(spec: Spec, login: DatabaseLogin, step: steps.Step, patience: timedelta) -> None:
    if isinstance(step, steps.AwaitDrain):
        await await_drain(login, step.dynamic_config, spec.cluster.version, patience)
    else:
        visibility_indexes.converge(login, spec.cluster.visibility_indexes)


def _needs_another_look(spec: Spec, observed: Observed, performed: Sequence[steps.Step]) -> bool:
    """Tasks may have arrived where they are no longer read, between the last look and the last step."""
    if any(isinstance(step, steps.AwaitDrain) for step in performed):
        return True
    deployed, version = observed.deployment.dynamic_config, spec.cluster.version
    return bool(performed and deployed and Reach(wanted_config(spec), version).blind_switches(Reach(deployed, version)))


def _conclude(spec: Spec, target: Target, observed: Observed, doomed: Collection[str], *, changed: bool) -> None:
    if observed.stored and observed.stored.version != spec.cluster.version:
        with target.connect() as endpoints:
            if endpoints.database:
                record_release(endpoints.database, spec.cluster.version)
    if changed and (stranded := stranded_by_switch(spec, observed)):
        raise OpsError(f"the spec is applied, but {stranded}")
    for note in notes(spec, observed, doomed):
        terminal.note(f"note: {note}")


def _announce(step: steps.Step) -> None:
    terminal.note(step.reason)
    _tell_details(step)


def _tell_details(step: steps.Step) -> None:
    for line in step.first_details():
        terminal.note(f"  {line}")
