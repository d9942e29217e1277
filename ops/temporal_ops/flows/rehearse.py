"""The walk of an upgrade, on a cluster that nobody depends on."""

from dataclasses import replace
from datetime import timedelta

from temporal_ops import terminal
from temporal_ops.core.releases import MINORS
from temporal_ops.core.upgrade_config import spec_at
from temporal_ops.core.upgrade_path import hops, patch_of
from temporal_ops.core.upgrade_report import Outcome
from temporal_ops.errors import OpsError, Refused
from temporal_ops.flows import apply, backup, smoke
from temporal_ops.flows.sealed import scratch_spec, sealed_copy
from temporal_ops.flows.upgrade import walk_through
from temporal_ops.flows.upgrade_gates import refuse_missing_programs
from temporal_ops.flows.upgrade_plan import preview
from temporal_ops.flows.upgrade_stage import StepFailed, Steps
from temporal_ops.flows.upgrade_walk import Ground, Walk
from temporal_ops.spec.cluster import minor_of
from temporal_ops.spec.model import Spec
from temporal_ops.targets.choose import target_for
from temporal_smoke.results import Status

# The long soak is for real traffic to find faults, and a rehearsal has none.
DEFAULT_SOAK = timedelta(seconds=15)
_SEED = "rehearsal"


async def rehearse(spec: Spec, soak: timedelta | None = None, start: str | None = None) -> Outcome:
    """On the newest backup. With none, or with a `start` version, on a fresh cluster."""
    refuse_missing_programs(spec)
    soak = DEFAULT_SOAK if soak is None else soak
    try:
        newest = backup.latest(spec) if spec.backup and not start else None
    except OpsError as error:
        raise OpsError(f"{error}\nTo rehearse on a fresh cluster instead, give --from VERSION.") from None
    start = newest.version if newest else start or _likely_start(spec)
    title = f"Rehearsal of {spec.name} from {start} to {spec.cluster.version}"
    if not hops(start, spec):
        return Outcome(title, [], start, f"There is nothing to rehearse: {start} is the spec's version.")
    if newest:
        async with sealed_copy(spec, backup_id=newest.id) as copy:
            steps = Steps("sealed copy")
            steps.record("restore", Status.PASSED, f"backup {newest.id}", copy.seconds)
            steps.stage.seconds = copy.seconds
            walk = Walk(_with_same_hops(copy.spec, spec), soak, spec.folder, Ground.COPY)
            outcome = await _walk(walk, f"{title}, on a sealed copy")
            return replace(outcome, stages=[steps.stage, *outcome.stages])
    with scratch_spec(spec) as scratch:
        walk = Walk(_with_same_hops(scratch, spec), soak, spec.folder, Ground.FRESH)
        return await _on_fresh_cluster(walk, start, f"{title}, on a fresh cluster")


async def _on_fresh_cluster(walk: Walk, start: str, title: str) -> Outcome:
    first = spec_at(walk.spec, start, None)
    before = Steps("fresh cluster")
    try:
        await before.run("start", _start(first))
        await before.run("seed workflows", walk.smoke(smoke.begin, first, name=_SEED))
    except StepFailed as failed:
        return Outcome(title, [before.stage], None, f"The rehearsal failed at {failed}, before any hop.")
    outcome = await _walk(walk, title)
    if not outcome.ok:
        return replace(outcome, stages=[before.stage, *outcome.stages])
    after = Steps("after the last hop")
    try:
        await after.run("seeded workflows", walk.smoke(smoke.finish, walk.spec, name=_SEED))
    except StepFailed:
        outcome = replace(outcome, verdict=f"Every hop passed, but workflows begun on {start} did not end correctly.")
    return replace(outcome, stages=[before.stage, *outcome.stages, after.stage])


async def _start(first: Spec) -> str:
    await apply.reconcile(first, target_for(first))
    return f"{first.cluster.version} with the spec's namespaces and settings"


async def _walk(walk: Walk, title: str) -> Outcome:
    ahead = await preview(walk.spec)
    assert ahead, "the scratch cluster runs another version than the spec's"
    outcome = await walk_through(walk, ahead.start, title)
    return replace(outcome, verdict=f"In the rehearsal: {outcome.verdict} The real cluster was not touched.")


def _with_same_hops(local: Spec, real: Spec) -> Spec:
    """A local cluster would choose other patches than one that runs images or archives."""
    upgrade = real.upgrade.model_copy(update={"via": [patch_of(minor, real) for minor in MINORS]})
    return local.with_version(real.cluster.version).model_copy(update={"upgrade": upgrade})


def _likely_start(spec: Spec) -> str:
    """What runs; or, in a CI job that sees no cluster, the minor before the spec's."""
    try:
        if running := target_for(spec).observe().version:
            return running
    except OpsError as error:
        terminal.note(f"cannot see which version runs: {error}")
    if (minor := minor_of(spec.cluster.version) - 1) not in MINORS:
        raise Refused("name the version to start from with --from")
    terminal.note(f"starting from {patch_of(minor, spec)}, the minor before the spec's; --from names another")
    return patch_of(minor, spec)
