"""What a target tells the server template about its surroundings.

The chart and the roles build the same JSON by themselves; this model is its reference.
"""

from typing import Literal

from pydantic import Field

from temporal_ops.spec.base import Model
from temporal_ops.spec.database import DatabaseNames


class ServicePorts(Model):
    grpc: int
    membership: int
    http: int | None = None


class Ports(Model):
    frontend: ServicePorts = ServicePorts(grpc=7233, membership=6933, http=7243)
    history: ServicePorts = ServicePorts(grpc=7234, membership=6934)
    matching: ServicePorts = ServicePorts(grpc=7235, membership=6935)
    internal_frontend: ServicePorts = Field(ServicePorts(grpc=7236, membership=6936), alias="internal-frontend")
    worker: ServicePorts = ServicePorts(grpc=7239, membership=6939)
    metrics: int = 9090


class DatabaseWiring(Model):
    host: str
    port: int
    user: str
    databases: DatabaseNames
    tls: Literal["verify-full", "require", "disable"]
    ca_file: str = ""


class CertificateFiles(Model):
    """The certificate needs both key usages: servers also present it when they call each other."""

    cert_file: str
    key_file: str
    ca_file: str
    server_name: str


class TlsWiring(Model):
    internode: CertificateFiles
    frontend: CertificateFiles
    refresh_interval: str = "1m"


class Wiring(Model):
    bind_on: str
    ports: Ports
    frontend_address: str
    database: DatabaseWiring
    dynamic_config_file: str
    tls: TlsWiring | None = None
