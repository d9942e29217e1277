"""What the charts' Jobs do against the database and the server, from inside Kubernetes."""

from temporal_ops import terminal
from temporal_ops.adapters import postgres, temporal
from temporal_ops.adapters.waiting import run_blocking, wait_until
from temporal_ops.core.endpoints import DatabaseLogin
from temporal_ops.flows.access import open_cluster
from temporal_ops.flows.apply import reconcile_server
from temporal_ops.spec.model import Spec

# The database's release, or the servers, may have been installed a moment ago.
_START_SECONDS = 600


def preflight(spec: Spec) -> None:
    external = spec.database.external
    assert external, "the chart describes every database as external"
    login = DatabaseLogin.external(external, external.password.read())

    def answers() -> bool:
        with postgres.connect(login):
            return True

    with terminal.working(f"Waiting for PostgreSQL at {login.host}"):
        wait_until(answers, "PostgreSQL", _START_SECONDS)


def reconcile_namespaces(spec: Spec) -> None:
    async def serves() -> bool:
        async with open_cluster(None, None) as access:
            await temporal.prove_serving(access.client)
        return True

    async def reconcile() -> None:
        async with open_cluster(None, None) as access:
            await reconcile_server(spec, access.client)

    with terminal.working("Waiting for Temporal"):
        wait_until(lambda: run_blocking(serves()), "Temporal", _START_SECONDS)
    run_blocking(reconcile())
