"""Whether a cluster works, judged by real calls."""

from dataclasses import dataclass

from temporal_ops.adapters import postgres, temporal
from temporal_ops.core.endpoints import DatabaseLogin, Endpoints
from temporal_ops.core.observed import Component
from temporal_ops.errors import Unreachable
from temporal_ops.flows.access import open_spec
from temporal_ops.spec.model import Spec
from temporal_ops.targets.choose import target_for


@dataclass(frozen=True)
class Finding:
    name: str
    ok: bool
    detail: str


@dataclass(frozen=True)
class Status:
    name: str
    healthy: bool
    version: str | None
    address: str | None
    ui: str | None
    components: tuple[Component, ...]
    checks: list[Finding]


async def status(spec: Spec) -> Status:
    target = target_for(spec)
    deployment = target.observe()
    endpoints: Endpoints | None = None
    try:
        with target.connect() as endpoints:
            checks = [_database(endpoints.database)] if endpoints.database else []
        checks += await _frontend(spec)
    except Unreachable as error:
        checks = [Finding("cluster", False, str(error))]
    return Status(
        name=spec.name,
        healthy=all(check.ok for check in checks) and all(part.running for part in deployment.components),
        version=deployment.version,
        address=endpoints.address if endpoints and endpoints.lasting else None,
        ui=endpoints.ui if endpoints and endpoints.lasting else None,
        components=deployment.components,
        checks=checks,
    )


def _database(login: DatabaseLogin) -> Finding:
    try:
        with postgres.connect(login) as connection:
            # Rows of dead members stay for two days; a live one writes every 15 s at most.
            members = connection.execute(
                "SELECT count(DISTINCT (rpc_address, rpc_port)) FROM cluster_membership"
                " WHERE last_heartbeat > now() AT TIME ZONE 'UTC' - interval '20 seconds'"
            ).fetchall()[0][0]
    except Unreachable as error:
        return Finding("database", False, f"PostgreSQL is down: {error}")
    return Finding("database", True, f"PostgreSQL answers; {members} services have a fresh heartbeat")


async def _frontend(spec: Spec) -> list[Finding]:
    checks = []
    try:
        async with open_spec(spec) as access:
            serving = await temporal.says_serving(access.client)
            checks.append(Finding("health flag", serving, "SERVING" if serving else "NOT_SERVING"))
            await temporal.prove_serving(access.client)
    except Unreachable as error:
        return [*checks, Finding("real call", False, str(error))]
    return [*checks, Finding("real call", True, "answered through frontend, history and the database")]
