"""Reaches a cluster from outside Kubernetes."""

import socket
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from temporal_ops.adapters.files import write_whole
from temporal_ops.adapters.kube import Object, is_ready
from temporal_ops.core.endpoints import ClientTls, DatabaseLogin, Endpoints
from temporal_ops.core.wiring import Ports
from temporal_ops.errors import Unreachable
from temporal_ops.spec.model import Spec
from temporal_ops.targets.kubernetes import credentials
from temporal_ops.targets.kubernetes.site import Site
from temporal_ops.targets.kubernetes.tunnel import tunnel

_POSTGRES_PORT = 5432


@contextmanager
def connect(spec: Spec, site: Site) -> Iterator[Endpoints]:
    # Whoever may read the cluster's Secrets administers it, so under JWT the internal frontend spares them a token.
    internal = site.kube.get("Service", f"{site.name}-internal-frontend") is not None
    service = f"{site.name}-internal-frontend" if internal else f"{site.name}-frontend"
    if not site.ready_behind(service):
        raise Unreachable(
            f"no pod of {service} is ready in the namespace {site.kube.namespace}; `temporal-ops apply` starts them"
        )
    with ExitStack() as stack:
        ports = Ports().internal_frontend if internal else Ports().frontend
        port = stack.enter_context(tunnel(site.kube, lambda: site.ready_behind(service), ports.grpc))
        tls = None
        if spec.cluster.transport == "mtls":
            tls = _client_tls(site, Path(stack.enter_context(tempfile.TemporaryDirectory())), internal=internal)
        login = stack.enter_context(database(spec, site))
        metrics = tuple(stack.enter_context(_metrics(site, pod)) for pod in filter(is_ready, site.server_pods()))
        yield Endpoints(f"127.0.0.1:{port}", tls, login, metrics=metrics, lasting=False)


@contextmanager
def database(spec: Spec, site: Site) -> Iterator[DatabaseLogin | None]:
    """None for an external database that only the pods can reach."""
    external = spec.database.external
    if external is None:
        password = credentials.secret_value(site, site.postgres.name, "password")
        with tunnel(site.kube, lambda: site.ready_behind(site.postgres.name), _POSTGRES_PORT) as port:
            yield DatabaseLogin("127.0.0.1", port, "temporal", password)
    elif _answers(external.host, external.port):
        yield DatabaseLogin.external(external, credentials.read(site, external.password))
    else:
        yield None


@contextmanager
def _metrics(site: Site, pod: Object) -> Iterator[str]:
    with tunnel(site.kube, lambda: [pod], Ports().metrics) as port:
        yield f"http://127.0.0.1:{port}/metrics"


def _client_tls(site: Site, folder: Path, *, internal: bool) -> ClientTls:
    role, server = ("internode", "internode") if internal else ("client", "frontend")
    for key in ("ca.crt", "tls.crt", "tls.key"):
        write_whole(folder / key, credentials.secret_value(site, site.tls_secret(role), key), 0o600)
    return ClientTls(folder / "ca.crt", folder / "tls.crt", folder / "tls.key", f"{site.name}-{server}")


def _answers(host: str, port: int) -> bool:
    try:
        socket.create_connection((host, port), timeout=3).close()
    except OSError:
        return False
    return True
