"""One hop: there, through the gates, and back if one fails."""

import time
from contextlib import ExitStack, suppress

from temporal_ops import terminal
from temporal_ops.adapters import migration, open_hop
from temporal_ops.adapters.open_hop import OpenHop
from temporal_ops.adapters.stored_cluster import record_release
from temporal_ops.core.report import Report
from temporal_ops.core.steps import Converge
from temporal_ops.core.upgrade_config import rolling_config, spec_at
from temporal_ops.core.upgrade_effects import Effects
from temporal_ops.core.upgrade_path import Hop
from temporal_ops.core.upgrade_report import Stage
from temporal_ops.errors import OpsError
from temporal_ops.flows import backup, smoke, upgrade_checks, upgrade_gates
from temporal_ops.flows.access import open_spec
from temporal_ops.flows.upgrade_plan import database_of, effects_of
from temporal_ops.flows.upgrade_stage import TROUBLE, StepFailed, Steps
from temporal_ops.flows.upgrade_walk import Ground, Walk
from temporal_ops.spec.model import Spec
from temporal_ops.targets.choose import target_for
from temporal_smoke.results import CannotJudge, Status

IN_FLIGHT = "upgrade"


class Stopped(Exception):
    """The walk cannot go on. The message says where that leaves the cluster."""

    def __init__(self, verdict: str, version: str | None, restore_point: str | None = None) -> None:
        super().__init__(verdict)
        self.version, self.restore_point = version, restore_point


class HopRun:
    def __init__(self, walk: Walk, hop: Hop, stages: list[Stage], resumed: OpenHop | None = None) -> None:
        self.walk, self.hop, self.stages = walk, hop, stages
        self.deployed = target_for(walk.spec).observe().dynamic_config
        self.old, self.new = (spec_at(walk.spec, version, self.deployed) for version in (hop.old, hop.new))
        self.state = resumed or OpenHop(old=hop.old, new=hop.new, began=time.time())

    async def take(self) -> None:
        steps = self._stage(str(self.hop))
        try:
            effects = await self._prepare(steps)
        except StepFailed as failed:
            verdict = f"Stopped at {failed}, before the hop {self.hop} changed anything: {self.hop.old} still runs."
            raise Stopped(verdict, self.hop.old) from None
        self._annotate("under way")
        try:
            self._migrate_and_roll(steps, effects)
        except StepFailed as failed:
            raise await self.roll_back(str(failed)) from None
        await self._judge(steps)

    async def resume(self) -> None:
        await self._judge(self._stage(f"{self.hop}, resumed"))

    async def _prepare(self, steps: Steps) -> Effects:
        with steps.attempt("schema plan"):
            [effects] = effects_of(self.walk.spec, [self.hop], self.deployed)
        await steps.run("preflight", upgrade_checks.preflight(self.old, effects))
        await steps.run("backup", self._back_up())
        await steps.run("smoke --begin", self._begin())
        return effects

    async def _back_up(self) -> str:
        if self.walk.ground is not Ground.LIVE:
            raise CannotJudge("a rehearsal has nothing to lose")
        if self.old.backup is None:
            raise CannotJudge("the spec has no backups, so this hop has no restore point")
        manifest = await backup.create(self.old)
        self.state = self.state.model_copy(update={"restore_point": manifest.id})
        return f"restore point {manifest.id}"

    async def _begin(self) -> Report:
        report = await self.walk.smoke(smoke.begin, self.old, name=IN_FLIGHT)
        await self._remember(dead_letters=upgrade_checks.count_dead_letters(self.old))
        return report

    def _migrate_and_roll(self, steps: Steps, effects: Effects) -> None:
        """The target does both in one step, so the database has to tell where one ends and the other begins."""
        watch, began, failure = None, time.monotonic(), None
        try:
            with terminal.working(f"{self.hop}: schema, then one instance at a time"), ExitStack() as stack:
                if effects.schema_changes and (database := stack.enter_context(database_of(self.old))):
                    watch = stack.enter_context(migration.watching(database, effects.schemas_after))
                self._converge(self.new)
        except TROUBLE as error:
            failure = error
        seconds = time.monotonic() - began
        changes = ", ".join(f"{store} {old} -> {new}" for store, (old, new) in effects.schema_changes.items())
        name = "roll"
        if not changes:
            steps.record("schema", Status.SKIPPED, "no change")
        elif watch is None or watch.lost:
            steps.record("locks", Status.SKIPPED, f"{changes}, with the database out of reach from here")
            name = "schema and roll"
        else:
            if watch.migrated_after is None:
                name = "schema"
            else:
                steps.record("schema", Status.PASSED, changes, watch.migrated_after)
                seconds -= watch.migrated_after
            steps.stage.locks += watch.locks
            for number, lock in enumerate(watch.locks, 1):
                steps.record(f"lock {number}", Status.PASSED, f"{lock.blocks} of {lock.table} waited", lock.seconds)
        if failure:
            raise steps.failed(name, failure, seconds)
        steps.record(name, Status.PASSED, f"every instance runs {self.hop.new}", seconds)

    def _converge(self, spec: Spec) -> None:
        target_for(spec).perform(Converge(f"run {spec.cluster.version}", rolling_config(self.old, self.new)))
        with database_of(spec) as database:
            if database:
                record_release(database, spec.cluster.version)

    async def _judge(self, steps: Steps) -> None:
        try:
            await self._gates(steps)
        except StepFailed as failed:
            raise await self.roll_back(str(failed), rolled=True) from None
        try:
            await steps.run("tidy up", self._close(self.new))
        except StepFailed:
            verdict = f"{self.hop.new} runs and has passed its gates, but the rest of the spec is not applied."
            raise Stopped(verdict, self.hop.new) from None
        self._annotate("passed", end=time.time())

    async def _gates(self, steps: Steps) -> None:
        await steps.run("shards", upgrade_checks.shards_loaded(self.new))
        await steps.run("soak", upgrade_checks.soak(self.new, self.walk.soak))
        await steps.run("smoke --finish", self._finish(self.new))
        await steps.run("smoke", self.walk.smoke(smoke.run, self.new))
        await steps.run("dead letters", upgrade_checks.no_new_dead_letters(self.new, self.state.dead_letters))
        await self.walk.replay(steps, self.new)
        for gate in self.walk.spec.upgrade.gates:
            name = f"gate {gate.name}"
            if self.walk.ground is Ground.COPY and not gate.on_copy:
                steps.record(name, Status.SKIPPED, "its workers could repeat real work here; if not, set onCopy")
            else:
                await steps.run(name, upgrade_gates.run_gate(gate, self.new, self.hop, self.walk.folder))

    async def _finish(self, running: Spec) -> Report:
        """Finishing removes the work, so any later try has to begin it anew."""
        if self.state.in_flight:
            await self._remember(in_flight=False)
        elif not (begun := await self.walk.smoke(smoke.begin, running, name=IN_FLIGHT)).ok:
            return begun
        return await self.walk.smoke(smoke.finish, running, name=IN_FLIGHT)

    async def roll_back(self, cause: str, *, rolled: bool = False) -> Stopped:
        """Binaries only: the older server accepts the newer schema. Returns where that leaves the cluster."""
        failed = f"The hop {self.hop} failed at {cause}"
        steps = self._stage(f"back to {self.hop.old}")
        try:
            if rolled:
                await steps.run("way back", self._check_way_back())
        except StepFailed:
            self._annotate(f"failed at {cause}; not rolled back", end=time.time())
            verdict = f"{failed}, and going back is not safe, so {self.hop.new} still runs. Mend the cause and run "
            return self._stopped(verdict + "`temporal-ops upgrade` again.", self.hop.new)
        with suppress(*TROUBLE):  # The servers may be what is broken.
            await self._remember(failure=cause)
        try:
            await steps.run("roll", self._roll_old())
            await steps.run("shards", upgrade_checks.shards_loaded(self.old))
            await steps.run("smoke --finish", self._finish(self.old))
            await steps.run("smoke", self.walk.smoke(smoke.run, self.old))
            await steps.run("tidy up", self._close(self.old))
        except StepFailed as also:
            self._annotate(f"failed at {cause}, and so did the rollback", end=time.time())
            return self._stopped(f"{failed}, and the rollback failed at {also}. See `temporal-ops status`.", None)
        self._annotate(f"rolled back after {cause}", end=time.time())
        verdict = f"{failed}. The cluster is back on {self.hop.old}, and smoke passes there."
        return Stopped(verdict, self.hop.old, self.state.restore_point)

    async def _check_way_back(self) -> str:
        if reason := upgrade_checks.why_not_back(self.new, Hop(self.hop.new, self.hop.old)):
            raise OpsError(reason)
        return f"nothing is known that {self.hop.old} could not read"

    async def _roll_old(self) -> str:
        self._converge(self.old)
        return f"every instance runs {self.hop.old}"

    def _stopped(self, verdict: str, version: str | None) -> Stopped:
        if point := self.state.restore_point:
            verdict += (
                f"\nThe restore point is {point}: set cluster.version to {self.hop.old} and run "
                f"`temporal-ops restore --backup {point}`. Whatever has happened since then is lost."
            )
        elif self.walk.ground is Ground.LIVE:
            verdict += "\nThere is no restore point, since the spec has no backups."
        return Stopped(verdict, version, point)

    async def _close(self, running: Spec) -> str:
        with database_of(running) as database:
            rebuilt = migration.rebuild_invalid_indexes(database) if database else []
        changes = await self.walk.settle(running)
        async with open_spec(running) as access:
            await open_hop.write(access.client, None)
        return "; ".join([*(f"rebuild the invalid index {name}" for name in rebuilt), changes])

    async def _remember(self, **changes: object) -> None:
        self.state = self.state.model_copy(update=changes)
        async with open_spec(self.old) as access:
            await open_hop.write(access.client, self.state)

    def _stage(self, title: str) -> Steps:
        steps = Steps(title)
        self.stages.append(steps.stage)
        return steps

    def _annotate(self, how: str, end: float | None = None) -> None:
        name, began = self.walk.spec.name, self.state.began
        try:
            if grafana := self.walk.grafana:
                grafana.annotate(f"upgrade-{name}-{began:.0f}", f"Upgrade of {name}, {self.hop}: {how}", began, end)
        except OpsError as error:
            terminal.note(f"warning: Grafana is not marked: {error}")
