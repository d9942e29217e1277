"""The Temporal servers of a local cluster, their balancer and the Web UI."""

import json
import os
from collections.abc import Iterable
from pathlib import Path

from temporal_ops import assets
from temporal_ops.adapters import conda, server, temporal
from temporal_ops.adapters.files import to_yaml
from temporal_ops.core import defaults
from temporal_ops.core.endpoints import DatabaseLogin, Endpoints
from temporal_ops.core.wiring import Ports, Wiring
from temporal_ops.spec.cluster import Cluster
from temporal_ops.spec.local import LocalSettings
from temporal_ops.targets.local.ports import LOOPBACK, PortBlock, listened_on
from temporal_ops.targets.local.service import Service

PREFIX = "server-"
BALANCER, UI = "balancer", "ui"
_NGINX = conda.CondaProgram("nginx", ("nginx 1.*",))


def server_service(
    index: int, ports: Ports, cluster: Cluster, settings: LocalSettings, database: DatabaseLogin
) -> Service:
    name = f"{PREFIX}{index + 1}"
    wiring = Wiring.model_validate(
        {
            "bindOn": LOOPBACK,
            "ports": ports,
            "frontendAddress": f"{LOOPBACK}:{ports.frontend.grpc}",
            "dynamicConfigFile": "config/dynamic.yaml",
            "database": {
                "host": database.host,
                "port": database.port,
                "user": database.user,
                "databases": database.databases,
                "tls": database.tls,
                "caFile": str(database.ca_file or ""),
            },
        }
    )
    binary = server.server_location(cluster.version, settings.server) / server.SERVER
    return Service(
        name,
        (binary, "--root", ".", "--config", "config", "--env", name, "--allow-no-auth", "start"),
        env={
            **defaults.SERVER_ENVIRONMENT,
            "GOMEMLIMIT": f"{settings.go_mebibytes}MiB",
            # Without the keys that the template never reads, only a real change restarts the server.
            "TEMPORAL_OPS_CLUSTER": json.dumps(
                cluster.model_dump(mode="json", exclude={"ui", "visibility_indexes"}, exclude_none=True)
            ),
            "TEMPORAL_OPS_WIRING": wiring.model_dump_json(exclude_none=True),
            "TEMPORAL_OPS_ADDRESS": LOOPBACK,
        },
        secret_env={"TEMPORAL_OPS_DATABASE_PASSWORD": database.password, **_archive_credentials(cluster)},
        files={f"config/{name}.yaml": assets.SERVER_TEMPLATE.read_text("utf-8")},
        ports=listened_on(ports),
        stop_seconds=60,
        fetch=lambda: server.server_folder(cluster.version, settings.server),
    )


def _archive_credentials(cluster: Cluster) -> dict[str, str]:
    """The server's S3 client reads the AWS variables, which a supervised process does not inherit."""
    if not (cluster.archival and cluster.archival.destination.startswith("s3://")):
        return {}
    return {name: value for name, value in os.environ.items() if name.startswith("AWS_")}


def logs_info(environment: dict[str, str]) -> bool:
    return json.loads(environment["TEMPORAL_OPS_CLUSTER"])["logLevel"] in ("debug", "info")


async def serves(ports: Ports, *, with_shards: bool) -> bool:
    """History reports healthy 5 s after it has its shards, which is worth waiting for only in a roll."""
    frontend = await temporal.connect(temporal.connect_options(Endpoints(f"{LOOPBACK}:{ports.frontend.grpc}")))
    if not await temporal.says_serving(frontend):
        return False
    await temporal.prove_serving(frontend)
    if not with_shards:
        return True
    history = await temporal.connect(temporal.connect_options(Endpoints(f"{LOOPBACK}:{ports.history.grpc}")))
    return await temporal.says_serving(history, temporal.HISTORY_HEALTH)


def balancer_service(block: PortBlock, servers: Iterable[Ports]) -> Service:
    # A stopping frontend closes its port first, so a refused connection is all the health check that is needed.
    upstreams = "".join(f"    server {LOOPBACK}:{ports.frontend.grpc} max_fails=0;\n" for ports in servers)
    binary = _NGINX.location("nginx")
    config = f"""\
load_module {json.dumps(str(binary.parent.parent / "lib/nginx/modules/ngx_stream_module.so"), ensure_ascii=False)};
daemon off;
master_process off;
# A single process switches to no user, but under root nginx still looks its default one up.
user root;
pid run/{BALANCER}.pid;
events {{ worker_connections 4096; }}
stream {{
  upstream frontends {{
{upstreams}  }}
  server {{
    listen {LOOPBACK}:{block.frontend};
    proxy_pass frontends;
    proxy_timeout 24h;
  }}
}}
"""
    return Service(
        BALANCER,
        (binary, "-p", ".", "-e", "stderr", "-c", "config/balancer.conf"),
        files={"config/balancer.conf": config},
        ports=(block.frontend,),
        awaited=True,
        fetch=lambda: _NGINX.path("nginx"),
    )


def ui_service(block: PortBlock) -> Service:
    config = {
        "host": LOOPBACK,
        "port": block.ui,
        "temporalGrpcAddress": f"{LOOPBACK}:{block.frontend}",
        "enableUi": True,
        "disableNewsFetch": True,
        "notifyOnNewVersion": False,
        # Browsers keep a Secure cookie only over HTTPS, and the UI's buttons need this one.
        "cors": {"cookieInsecure": True, "allowOrigins": [f"http://{LOOPBACK}:{block.ui}"]},
    }
    return Service(
        UI,
        (server.ui_location(), "--root", ".", "--config", Path("config/ui"), "start"),
        files={"config/ui/base.yaml": to_yaml(config)},
        ports=(block.ui,),
        awaited=True,
        fetch=server.ui_binary,
    )
