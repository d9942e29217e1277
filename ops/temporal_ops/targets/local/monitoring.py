"""Prometheus and the exporter of a local cluster. Nothing waits for either to be ready."""

import sys
from collections.abc import Iterable

from temporal_ops import assets
from temporal_ops.adapters import conda, postgres
from temporal_ops.adapters.files import to_yaml
from temporal_ops.core.endpoints import DatabaseLogin
from temporal_ops.core.wiring import Ports
from temporal_ops.monitoring import RULES_FILE, metrics
from temporal_ops.spec.model import Spec
from temporal_ops.targets.local import database
from temporal_ops.targets.local.folder import ClusterFolder
from temporal_ops.targets.local.ports import LOOPBACK, PortBlock
from temporal_ops.targets.local.service import Service

PROMETHEUS, EXPORTER = "prometheus", "exporter"
PROGRAM = conda.CondaProgram(PROMETHEUS, ("prometheus 2.*",))
MONITOR = "temporal_monitor"
_GRANTS = assets.PACKAGE / "shared" / "monitor_role.sql"
_RULES = "rules.yaml"


def services(
    spec: Spec, folder: ClusterFolder, ports: PortBlock, server_ports: Iterable[Ports], owner: DatabaseLogin
) -> list[Service]:
    # We can make no role in someone else's database, so there the exporter reads as the owner.
    login = owner if spec.database.external else database.login(folder, ports.postgres, MONITOR)
    return [_exporter(ports, login), _prometheus(spec.name, ports, [each.metrics for each in server_ports])]


def create_role(folder: ClusterFolder, port: int) -> None:
    """The exporter's read-only role in the bundled database, once the schema is there. Safe to repeat."""
    password = folder.ensure_secret(f"{MONITOR}-password")
    with postgres.connect(database.login(folder, port, database.ADMIN)) as connection:
        database.ensure_role(connection, MONITOR, password)
        database.let_monitor(connection, MONITOR)
        connection.execute(_GRANTS.read_bytes())


def _exporter(ports: PortBlock, login: DatabaseLogin) -> Service:
    arguments = ("exporter", "--address", f"{LOOPBACK}:{ports.frontend}", "--listen", f"{LOOPBACK}:{ports.exporter}")
    return Service(
        EXPORTER,
        (sys.executable, "-I", "-c", "from temporal_ops.cli.main import main; main()", *arguments),
        env={
            # The user's own Temporal profile may hold another cluster's credentials.
            "TEMPORAL_CONFIG_FILE": "/dev/null",
            **database.login_variables(login),
        },
        secret_env={"TEMPORAL_OPS_DATABASE_PASSWORD": login.password},
        ports=(ports.exporter,),
    )


def scrape_config(cluster: str, jobs: dict[str, list[int]], interval: str = "15s") -> str:
    def job(name: str, ports: list[int]) -> dict[str, object]:
        targets = [f"{LOOPBACK}:{port}" for port in ports]
        return {"job_name": name, "static_configs": [{"targets": targets, "labels": {metrics.CLUSTER_LABEL: cluster}}]}

    return to_yaml(
        {
            "global": {"scrape_interval": interval, "evaluation_interval": interval},
            "rule_files": [_RULES],
            "scrape_configs": [job(name, ports) for name, ports in jobs.items()],
        }
    )


def _prometheus(cluster: str, ports: PortBlock, server_ports: list[int]) -> Service:
    jobs = {metrics.SERVER_JOB: server_ports, metrics.EXPORTER_JOB: [ports.exporter]}
    return Service(
        PROMETHEUS,
        (
            PROGRAM.location("prometheus"),
            "--config.file=config/prometheus/prometheus.yaml",
            "--storage.tsdb.path=state/prometheus",
            "--storage.tsdb.retention.size=1GB",
            f"--web.listen-address={LOOPBACK}:{ports.prometheus}",
        ),
        files={
            "config/prometheus/prometheus.yaml": scrape_config(cluster, jobs),
            f"config/prometheus/{_RULES}": (assets.bundle() / RULES_FILE).read_text("utf-8"),
        },
        ports=(ports.prometheus,),
        stop_seconds=30,
        fetch=lambda: PROGRAM.path("prometheus"),
    )
