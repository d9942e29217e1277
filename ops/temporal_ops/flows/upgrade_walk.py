"""What all hops of one run share, and where a rehearsal differs from the real thing."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from enum import Enum, auto
from pathlib import Path

from temporal_ops import terminal
from temporal_ops.adapters import migration
from temporal_ops.adapters.grafana import Grafana
from temporal_ops.adapters.waiting import wait_until
from temporal_ops.core.dynamic_config import wanted_config
from temporal_ops.core.report import Report
from temporal_ops.core.steps import Converge
from temporal_ops.errors import Unreachable
from temporal_ops.flows import apply, smoke, upgrade_gates
from temporal_ops.flows.access import open_spec
from temporal_ops.flows.upgrade_plan import database_of
from temporal_ops.flows.upgrade_stage import Steps
from temporal_ops.spec.model import Spec
from temporal_ops.targets.choose import target_for
from temporal_smoke.results import Status

# A check that gives up costs a rollback, so it waits longer than it would by itself.
_SMOKE_SECONDS = 300
_LONGEST_MIGRATION_SECONDS = 24 * 3600


class Ground(Enum):
    """What is being upgraded."""

    LIVE = auto()
    COPY = auto()
    FRESH = auto()


@dataclass(frozen=True)
class Walk:
    spec: Spec
    """At the version where the walk ends."""
    soak: timedelta
    folder: Path
    """Of the user's spec file, where the gates run."""
    ground: Ground = Ground.LIVE
    grafana: Grafana | None = None

    async def smoke(self, how: Callable[..., Awaitable[Report]], cluster: Spec, **options: str) -> Report:
        async with open_spec(cluster) as access:
            expected, without = (None, smoke.SEALED) if self.ground is Ground.COPY else (cluster, frozenset())
            return await how(access.client, expected, without=without, timeout=_SMOKE_SECONDS, **options)

    async def settle(self, cluster: Spec) -> str:
        """Bring the cluster in line with the spec, at the version that it runs. That also undoes half a roll."""
        _wait_for_migrations(cluster)
        target, version = target_for(cluster), cluster.cluster.version
        if self.ground is Ground.COPY:
            # No worker would drain a dropped partition here, and the copy's archives are cut off on purpose.
            target.perform(Converge("use the spec's settings", wanted_config(cluster)))
            return f"the copy has the spec's settings for {version}"
        done = await apply.reconcile(cluster, target)
        return "; ".join(step.reason for step in done) or f"the cluster matches the spec at {version}"

    async def replay(self, steps: Steps, cluster: Spec) -> None:
        for code in self.spec.upgrade.replay:
            name = f"replay {code.namespace}"
            if self.ground is Ground.FRESH:
                steps.record(name, Status.SKIPPED, "a fresh cluster has none of your histories")
            else:
                await steps.run(name, upgrade_gates.run_replay(code, cluster, self.folder))


def _wait_for_migrations(cluster: Spec) -> None:
    with database_of(cluster) as database, suppress(Unreachable):
        if database and (sessions := migration.running_migrations(database)):
            terminal.note(f"waiting for the schema change in PostgreSQL process {sessions[0]} to end")
            wait_until(lambda: not migration.running_migrations(database), "it to end", _LONGEST_MIGRATION_SECONDS)
