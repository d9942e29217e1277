"""Takes a cluster to the version in its spec, one gated hop at a time. Safe to kill and to run again."""

from datetime import timedelta

from temporal_ops.adapters.grafana import Grafana
from temporal_ops.core.upgrade_path import Hop, hops
from temporal_ops.core.upgrade_report import Outcome, Stage
from temporal_ops.errors import Refused
from temporal_ops.flows import smoke
from temporal_ops.flows.upgrade_gates import refuse_missing_programs
from temporal_ops.flows.upgrade_hop import HopRun, Stopped
from temporal_ops.flows.upgrade_plan import preview, unfinished_hop
from temporal_ops.flows.upgrade_stage import StepFailed, Steps
from temporal_ops.flows.upgrade_walk import Walk
from temporal_ops.spec.model import Spec
from temporal_ops.targets.choose import target_for


async def upgrade(spec: Spec, soak: timedelta | None = None) -> Outcome:
    refuse_missing_programs(spec)
    walk = Walk(spec, spec.upgrade.soak if soak is None else soak, spec.folder, grafana=Grafana.from_environment())
    target = target_for(spec)
    with target.lock():
        if ahead := await preview(spec):
            title = f"Upgrade of {spec.name} from {ahead.start.cluster.version} to {spec.cluster.version}"
            return await walk_through(walk, ahead.start, title)
        deployment = target.observe()
        if deployment.version is None:
            raise Refused(f"{spec.name} is not deployed, so there is nothing to upgrade; use `temporal-ops apply`")
        if deployment.outdated:
            # It may have been killed with no server running, and only a server can tell of an open hop.
            return await walk_through(walk, spec, f"Upgrade of {spec.name}")
    version = spec.cluster.version
    return Outcome(f"Upgrade of {spec.name}", [], version, f"{spec.name} runs {version} already.")


async def walk_through(walk: Walk, start: Spec, title: str) -> Outcome:
    stages: list[Stage] = []
    wanted = walk.spec.cluster.version
    try:
        for hop in hops(await _get_ready(walk, start, stages), walk.spec):
            await HopRun(walk, hop, stages).take()
    except Stopped as stopped:
        return Outcome(title, stages, stopped.version, str(stopped), stopped.restore_point)
    return Outcome(title, stages, wanted, f"{wanted} runs, and no gate has failed.")


async def _get_ready(walk: Walk, start: Spec, stages: list[Stage]) -> str:
    """Deal with whatever an earlier run left. Returns the version that runs and is known to be good."""
    running = start.cluster.version
    steps = Steps(f"on {running}")
    stages.append(steps.stage)
    try:
        await steps.run("apply", walk.settle(start))
        if unfinished := await unfinished_hop(start):
            run = HopRun(walk, Hop(unfinished.old, unfinished.new), stages, unfinished)
            called_off = walk.spec.cluster.version == unfinished.old
            if not (unfinished.failure or called_off):
                await run.resume()
                return running
            stopped = await run.roll_back(unfinished.failure or "a change of the spec", rolled=not unfinished.failure)
            if stopped.version != unfinished.old:
                raise stopped
            return unfinished.old
        if running != walk.spec.cluster.version:
            # What fails already must not be blamed on the new version.
            await steps.run("smoke", walk.smoke(smoke.run, start))
            await walk.replay(steps, start)
    except StepFailed as failed:
        if isinstance(failed.__cause__, Refused):
            raise failed.__cause__ from None
        raise Stopped(f"Stopped at {failed}, before any hop: mend this on {running} first.", running) from None
    return running
