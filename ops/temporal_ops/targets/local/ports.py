"""Every port of a local cluster follows from its first."""

import socket
from dataclasses import dataclass

from temporal_ops.core.wiring import Ports
from temporal_ops.errors import Refused

LOOPBACK = "127.0.0.1"
_FIRST_SERVER, _PER_SERVER = 10, 10


@dataclass(frozen=True)
class PortBlock:
    frontend: int

    @property
    def ui(self) -> int:
        return self.frontend + 1

    @property
    def postgres(self) -> int:
        return self.frontend + 2

    @property
    def supervisor(self) -> int:
        return self.frontend + 3

    @property
    def prometheus(self) -> int:
        return self.frontend + 4

    @property
    def exporter(self) -> int:
        return self.frontend + 5

    def server(self, index: int, instances: int) -> Ports:
        """A lone server is the frontend itself; several stand behind a balancer on that port."""
        first = self.frontend + _FIRST_SERVER + index * _PER_SERVER
        return Ports.model_validate(
            {
                "frontend": {
                    "grpc": first if instances > 1 else self.frontend,
                    "membership": first + 1,
                    "http": first + 2,
                },
                "history": {"grpc": first + 3, "membership": first + 4},
                "matching": {"grpc": first + 5, "membership": first + 6},
                "worker": {"grpc": first + 7, "membership": first + 8},
                "metrics": first + 9,
            }
        )


def listened_on(ports: Ports) -> tuple[int, ...]:
    services = (ports.frontend, ports.history, ports.matching, ports.worker)
    return (ports.metrics, *(port for each in services for port in (each.grpc, each.membership, each.http) if port))


def accepts(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0


def check_free(port: int, service: str) -> None:
    try:
        socket.create_server((LOOPBACK, port)).close()
    except OSError:
        raise Refused(
            f"port {port}, which {service} needs, is taken; stop what listens there, or set target.local.port "
            "to the start of 50 free ports"
        ) from None
