"""What the roles tell the toolkit on a host, and how it reaches the services there."""

import json
from pathlib import Path
from typing import Any

from pydantic import Field

from temporal_ops.core.dynamic_config import DynamicConfig
from temporal_ops.core.endpoints import ClientTls, DatabaseLogin, Endpoints
from temporal_ops.core.wiring import ServicePorts, Wiring
from temporal_ops.spec.base import Model
from temporal_ops.spec.cluster import Cluster
from temporal_ops.spec.model import Spec
from temporal_ops.targets.hosts.fleet import POSTGRES_PORT
from temporal_ops.targets.hosts.machine import endpoint

CONFIG = Path("/etc/temporal")
DATABASE_AUTHORITY = CONFIG / "authorities" / "database-ca.crt"


def password(role: str) -> str:
    passwords: dict[str, str] = json.loads((CONFIG / "passwords.json").read_bytes())
    return passwords[f"{role}.password"]


class Site(Model):
    """The roles' `temporal_role_request`. It holds no secret, since Ansible logs it."""

    cluster: Cluster
    wiring: Wiring
    services: list[str]
    database_addresses: list[str]
    dynamic_config: DynamicConfig = Field(default_factory=dict)
    deployed_config: DynamicConfig | None = None
    service_instances: int = 0
    patroni: dict[str, Any] = Field(default_factory=dict)
    name: str = ""
    from_command: bool = False
    """The command has checked its spec, and in an upgrade it passes on purpose the keys of two versions."""
    namespaces: list[Any] = Field(default_factory=list)

    @property
    def spec(self) -> Spec:
        """As much of the spec as guards and namespaces need."""
        config = {} if self.from_command else self.dynamic_config
        parts = {"cluster": self.cluster, "namespaces": self.namespaces, "dynamicConfig": config}
        return Spec.model_validate({"name": self.name, **parts})

    @property
    def owner(self) -> DatabaseLogin:
        """Temporal's own login, by the route that the server takes."""
        database = self.wiring.database
        authority = Path(database.ca_file) if database.ca_file else None
        return DatabaseLogin(
            database.host,
            database.port,
            database.user,
            password("temporal"),
            database.databases,
            database.tls,
            authority,
        )

    def superuser(self, address: str) -> DatabaseLogin:
        return DatabaseLogin(
            address, POSTGRES_PORT, "postgres", password("postgres"), tls="verify-full", ca_file=DATABASE_AUTHORITY
        )

    @property
    def trusted_frontend(self) -> str:
        """The one that takes this host's word without a token."""
        return "internal-frontend" if self.cluster.jwt else "frontend"

    def ports(self, service: str) -> ServicePorts:
        ports: ServicePorts = getattr(self.wiring.ports, service.replace("-", "_"))
        return ports

    def endpoints(self, service: str) -> Endpoints:
        """Of a service on this host."""
        address = endpoint(self.wiring.bind_on, self.ports(service).grpc)
        if not (tls := self.wiring.tls):
            return Endpoints(address)
        files = tls.frontend if service == "frontend" else tls.internode
        return Endpoints(
            address, ClientTls(Path(files.ca_file), Path(files.cert_file), Path(files.key_file), files.server_name)
        )
