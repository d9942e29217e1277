"""Settings of the local target."""

from pydantic import Field

from temporal_ops.spec.base import Count, Memory, Model, Port, SpecPath, mebibytes
from temporal_ops.spec.programs import ServerSource

PORTS_PER_CLUSTER = 50


class LocalSettings(Model):
    """PostgreSQL and the server as processes on this machine, on loopback."""

    dir: SpecPath | None = None
    """Folder for data, config and logs. Unset: `.temporal-ops/<name>` beside the spec."""
    # Temporal stores membership ports in a SMALLINT column.
    port: Port = Field(7233, ge=1024, le=32768 - PORTS_PER_CLUSTER)
    """The frontend's port. The cluster's other ports lie within the next 49."""
    instances: Count = Field(1, le=4)
    """Server processes, each with all four services. With two or more, a balancer lets them restart in turn."""
    memory: Memory = "4Gi"
    """What the cluster may use. The servers share half as their Go memory limit; a quarter is `shared_buffers`."""
    monitoring: bool = True
    """Run Prometheus and the exporter beside the cluster."""
    server: ServerSource = Field(default_factory=ServerSource)

    @property
    def go_mebibytes(self) -> int:
        """Each server's Go memory limit."""
        return mebibytes(self.memory) // 2 // self.instances
