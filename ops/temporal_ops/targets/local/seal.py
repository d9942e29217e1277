"""What keeps a copy away from the cluster that it was copied from, and from everything that cluster talks to."""

from dataclasses import replace

from temporal_ops.adapters import postgres
from temporal_ops.core.dynamic_config import DynamicConfig
from temporal_ops.core.endpoints import DatabaseLogin
from temporal_ops.errors import Refused
from temporal_ops.spec.model import Spec
from temporal_ops.targets.local.service import Service

SETTINGS = {
    # Callbacks and Nexus operations all pass through this queue, which then has nobody to run them.
    "history.outboundQueue.groupLimiter.concurrency": 0,
    # A copy has no certificates.
    "system.enableRingpopTLS": False,
}
# The worker service would run schedules, batch jobs and scanners.
_SERVICES = ("frontend", "history", "matching")
# A second barrier: Go sends every call that leaves this machine to the proxy, whose address cannot be dialled.
_NO_WAY_OUT = {"HTTP_PROXY": "http://127.0.0.1:0", "HTTPS_PROXY": "http://127.0.0.1:0"}


def check_spec(spec: Spec) -> None:
    if spec.cluster.archival or spec.backup or spec.database.external:
        raise Refused("this folder holds a sealed copy, which may use no archive, backup store or external database")


def dynamic_config(config: DynamicConfig) -> DynamicConfig:
    ours = {key.lower() for key in SETTINGS}
    others = {key: entries for key, entries in config.items() if key.lower() not in ours}
    return others | {key: [{"value": value, "constraints": {}}] for key, value in SETTINGS.items()}


def server(service: Service) -> Service:
    chosen = [f"--service={name}" for name in _SERVICES]
    return replace(service, argv=(*service.argv, *chosen), env={**service.env, **_NO_WAY_OUT})


def forget_peers(owner: DatabaseLogin, cluster_name: str) -> None:
    """The stored addresses of replication peers and Nexus targets. The ring's are gone with every restore."""
    with postgres.connect(owner) as connection:
        connection.execute("DELETE FROM cluster_metadata_info WHERE cluster_name <> %s", [cluster_name])
        connection.execute("DELETE FROM nexus_endpoints")
