"""What the charts' Jobs do against the database and the server, from inside Kubernetes."""

from pathlib import Path

from temporalio.api.workflowservice.v1 import GetSystemInfoRequest

from temporal_ops import terminal
from temporal_ops.adapters import temporal, visibility_indexes
from temporal_ops.adapters.stored_cluster import record_release
from temporal_ops.adapters.waiting import run_blocking, wait_until
from temporal_ops.core.endpoints import DatabaseLogin
from temporal_ops.flows.access import open_cluster
from temporal_ops.flows.apply import reconcile_server
from temporal_ops.flows.preflight import preflight
from temporal_ops.spec.model import Spec
from temporal_ops.targets.kubernetes import live_config
from temporal_ops.targets.kubernetes.values import service_instances

# The database's release, or the servers, may have been installed a moment ago.
_START_SECONDS = 900


def check_release(spec: Spec, wanted_file: Path, deployed_file: Path) -> None:
    """The two files hold dynamic configs. The deployed one is absent at a first install."""
    assert spec.target.kubernetes, "the chart names its own target"
    login = _login(spec)
    wanted = live_config.parse(wanted_file.read_text("utf-8"))
    deployed = live_config.parse(deployed_file.read_text("utf-8")) if deployed_file.exists() else None
    instances, surge = service_instances(spec, spec.target.kubernetes)

    def passes() -> bool:
        preflight(spec, login, instances, surge=surge, deployed=deployed, config=wanted)
        return True

    wait_until(passes, "PostgreSQL", _START_SECONDS)


def converge_indexes(spec: Spec) -> int:
    return visibility_indexes.converge(_login(spec), spec.cluster.visibility_indexes)


def reconcile_namespaces(spec: Spec) -> None:
    async def serves() -> bool:
        async with open_cluster(None, None) as access:
            await temporal.prove_serving(access.client)
            info = await access.client.workflow_service.get_system_info(GetSystemInfoRequest())
        return info.server_version == spec.cluster.version

    async def reconcile() -> None:
        async with open_cluster(None, None) as access:
            await reconcile_server(spec, access.client)

    with terminal.working(f"Waiting for Temporal {spec.cluster.version}"):
        wait_until(lambda: run_blocking(serves()), f"Temporal {spec.cluster.version}", _START_SECONDS)
    record_release(_login(spec), spec.cluster.version)
    run_blocking(reconcile())


def _login(spec: Spec) -> DatabaseLogin:
    external = spec.database.external
    assert external, "the chart describes every database as external"
    return DatabaseLogin.external(external, external.password.read())
