"""The difference between a spec and what was observed, as steps."""

from collections.abc import Collection, Iterator

from temporal_ops.core import config_changes, guards, namespace_plan, partitions, steps
from temporal_ops.core.dynamic_config import DynamicConfig, wanted_config
from temporal_ops.core.observed import Observed, ServerState
from temporal_ops.core.spec_check import spec_warnings
from temporal_ops.core.stranding import Reach, tally
from temporal_ops.errors import Refused
from temporal_ops.spec.model import Spec


def plan(spec: Spec, observed: Observed, doomed: Collection[str] = ()) -> list[steps.PlannedStep]:
    """A stopped cluster's namespaces and backlog cannot be seen, so plan again once it has started.

    `doomed` names the namespaces to delete.
    """
    wanted = wanted_config(spec)
    guards.refuse(guards.refusals(spec, observed, wanted, doomed))
    server = observed.server
    if server is None and observed.deployment.version is None and not (observed.stored and observed.stored.shards):
        server = ServerState(spec.cluster.version, spec.cluster.shards, spec.cluster.name)
    rollout = _Rollout(spec.cluster.version, observed, wanted)
    # Queue limits come before the wait for a drain, which a paused queue would never end.
    on_server = namespace_plan.server_steps(spec, server, doomed) if server else ()
    return [*rollout.start(), *on_server, *rollout.finish(), *_index_steps(spec, observed)]


def notes(spec: Spec, observed: Observed, doomed: Collection[str] = ()) -> Iterator[str]:
    """What a reader of the plan should know, though no step follows from it."""
    yield from spec_warnings(spec)
    if observed.server:
        yield from namespace_plan.kept(spec, observed.server, doomed)
    elif observed.deployment.version or (observed.stored and observed.stored.shards):
        yield "namespaces and queues cannot be seen until the servers run; apply plans again then"
    if observed.server and not observed.stored:
        yield "the database cannot be reached from here, so stored tasks and visibility indexes were not checked"
    if stranded := stranded_by_switch(spec, observed):
        yield stranded


def stranded_by_switch(spec: Spec, observed: Observed) -> str | None:
    reach = Reach(wanted_config(spec), spec.cluster.version)
    unread = observed.stored.unread if observed.stored else ()
    if lost := [each for each in unread if each.backlog.tasks and reach.misses_table(each)]:
        return f"{tally(lost)} wait from before fairness was switched, and run only once it is switched back"
    return None


def _index_steps(spec: Spec, observed: Observed) -> Iterator[steps.RebuildIndexes]:
    if observed.stale_indexes:
        kind = spec.cluster.visibility_indexes or "partial"
        yield steps.RebuildIndexes(f"rebuild {observed.stale_indexes} visibility indexes as {kind}, while in use")


class _Rollout:
    """The steps that take the deployment through the stages of its dynamic config."""

    def __init__(self, version: str, observed: Observed, wanted: DynamicConfig) -> None:
        self._version, self._observed, self._wanted = version, observed, wanted
        self._deployment = observed.deployment
        self._current = self._deployment.dynamic_config
        self._unread = observed.stored.unread if observed.stored else ()
        deployed = wanted if self._current is None else self._current
        self._stages = partitions.stages(deployed, wanted, version, self._unread)
        self._restart = any(component.running for component in self._deployment.components) and (
            config_changes.owes_restart(deployed)
            or any(change.restart for change in config_changes.changes(deployed, wanted, version))
        )

    def start(self) -> Iterator[steps.TargetStep]:
        stages = self._stages
        first = config_changes.with_restart_owed(stages.first) if self._restart else stages.first
        staged = bool(stages.growing or stages.shrinking)
        differs = self._current is None or not config_changes.same(self._current, first)
        if causes := "; ".join(self._deployment.outdated) or self._observed.silence:
            reason = f"bring the deployment in line: {causes}"
            yield steps.Converge(reason, first, details=self._move_to(first))
        elif differs:
            reason = "change dynamic config" + (", with partitions read before they are written" if staged else "")
            yield self._set(reason if staged or self._restart else f"{reason}, with no restart", first)
        if staged and not differs:
            yield self._set("make sure that every server has loaded the present dynamic config", first)
        if self._restart:
            yield steps.RollServers("restart the servers one at a time: they read some of the keys only at start")
        if stages.growing:
            yield self._set("raise write partitions, now that every server reads them", stages.second)
        elif self._restart:
            yield self._set("note that the restart is done", stages.second)

    def finish(self) -> Iterator[steps.PlannedStep]:
        if not self._stages.shrinking:
            return
        if self._observed.server and not self._observed.stored:
            raise Refused(
                "fewer partitions need the database, to tell when the dropped ones are empty, "
                "and it cannot be reached from here; apply from a machine that reaches it"
            )
        reach = Reach(self._wanted, self._version)
        waiting = [each for each in self._unread if each.backlog.tasks and reach.misses_partition(each)]
        details = (f"they hold {tally(waiting)}, which need workers",) if waiting else ()
        yield steps.AwaitDrain("wait until the dropped partitions are empty", self._wanted, details=details)
        yield self._set("lower read partitions", self._wanted)

    def _set(self, reason: str, config: DynamicConfig) -> steps.SetDynamicConfig:
        return steps.SetDynamicConfig(reason, config, details=self._move_to(config))

    def _move_to(self, config: DynamicConfig) -> tuple[str, ...]:
        """What changes since the step before."""
        before, self._current = self._current, config
        return () if before is None else tuple(map(str, config_changes.changes(before, config, self._version)))
