"""Plans and makes the difference between a spec and its cluster."""

from temporalio.client import Client

from temporal_ops import terminal
from temporal_ops.adapters import namespaces, temporal
from temporal_ops.core import steps
from temporal_ops.core.observed import Deployment, Observed
from temporal_ops.core.plan import plan
from temporal_ops.errors import Unreachable
from temporal_ops.flows.access import open_spec
from temporal_ops.spec.model import Spec
from temporal_ops.targets.base import Target
from temporal_ops.targets.choose import target_for


async def observe(spec: Spec, target: Target) -> Observed:
    deployment = target.observe()
    if not any(component.running for component in deployment.components):
        return Observed(deployment)
    try:
        async with open_spec(spec) as access:
            await temporal.prove_serving(access.client)
            return Observed(deployment, await namespaces.observe(access.client, spec.namespaces))
    except Unreachable:
        return Observed(deployment)


async def plan_changes(spec: Spec) -> list[steps.TargetStep | steps.ServerStep]:
    return plan(spec, await observe(spec, target_for(spec)))


async def apply(spec: Spec) -> list[steps.Step]:
    """Return the steps that were performed."""
    target = target_for(spec)
    with target.lock():
        observed = await observe(spec, target)
        planned = plan(spec, observed)
        if observed.server and not planned:
            return []
        done: list[steps.Step] = []
        for step in planned:
            if isinstance(step, steps.TargetStep):
                with terminal.working(step.reason):
                    target.perform(step)
                done.append(step)
        async with open_spec(spec) as access:
            await temporal.prove_serving(access.client)
            return done + await reconcile_server(spec, access.client)


async def reconcile_server(spec: Spec, client: Client) -> list[steps.Step]:
    """Bring namespaces, search attributes and queue limits in line. Returns the steps that were performed."""
    done: list[steps.Step] = []
    for step in plan(spec, Observed(Deployment(), await namespaces.observe(client, spec.namespaces))):
        if isinstance(step, steps.ServerStep):
            terminal.note(step.reason)
            await namespaces.perform(client, step)
            done.append(step)
    return done
