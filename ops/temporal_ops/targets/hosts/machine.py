"""One host of the inventory, as the roles describe it."""

from typing import Any, Literal, get_args

from pydantic import Field, IPvAnyAddress, ValidationError

from temporal_ops.errors import Refused
from temporal_ops.spec.base import Model

Service = Literal["frontend", "history", "matching", "worker"]
SERVICES: tuple[Service, ...] = get_args(Service)
SERVERS_GROUP, DATABASE_GROUP = "temporal_servers", "temporal_database"
SERVER_UNIT = "temporal-server"


class Unit(Model):
    state: str
    pid: int
    enabled: bool
    current: bool
    """Its files are as they were when it started."""
    last_result: str | None = None
    """Of the service that a timer starts."""

    @property
    def running(self) -> bool:
        return self.state in ("running", "waiting")

    @property
    def detail(self) -> str:
        if not self.running:
            return self.state
        if self.pid:
            return f"pid {self.pid}"
        return "waiting" if self.last_result == "success" else "its last run failed; see its service's journal"


class ServerSettings(Model):
    cluster: dict[str, Any]
    wiring: dict[str, Any]


class HostState(Model):
    """The answer of the collection's `host_state` module."""

    system: str
    codename: str
    python: str
    architecture: str
    memory_mb: int
    addresses: list[str]
    default_address: str | None = None
    identity: dict[str, Any] | None = None
    converged: dict[str, Any] | None = None
    altered_files: list[str] = Field(default_factory=list)
    programs: dict[str, str] = Field(default_factory=dict)
    units: dict[str, Unit] = Field(default_factory=dict)
    server: ServerSettings | None = None
    dynamic_config: str | None = None
    has_database: bool = False
    has_etcd_data: bool = False

    def runs(self, unit: str) -> bool:
        return unit in self.units and self.units[unit].running


class Machine(Model):
    name: str
    groups: list[str]
    connects_to: str
    chosen_address: IPvAnyAddress | Literal[""] = ""
    chosen_services: list[Service] = Field(default_factory=lambda: list(SERVICES), min_length=1)
    chosen_verifier: bool = False
    state: HostState

    @property
    def address(self) -> str:
        """Where its services listen and its peers call it. Empty if there is no telling."""
        # Ansible may reach it at an address that a router translates, which it can neither bind nor advertise.
        own = self.connects_to if self.connects_to in self.state.addresses else self.state.default_address
        return str(self.chosen_address) or own or ""

    @property
    def services(self) -> list[Service]:
        return [name for name in SERVICES if name in self.chosen_services] if SERVERS_GROUP in self.groups else []

    @property
    def holds_database(self) -> bool:
        return DATABASE_GROUP in self.groups

    @property
    def architecture(self) -> str:
        return go_architecture(self.state.architecture)


_HOST_VARIABLES = {
    "chosenAddress": "temporal_address must be an IP address, because Temporal advertises no names",
    "chosenServices": f"temporal_services must list some of {', '.join(SERVICES)}",
    "chosenVerifier": "temporal_verifier must be true or false",
}


def read_machine(description: dict[str, Any]) -> Machine:
    try:
        return Machine.model_validate(description)
    except ValidationError as invalid:
        cure = _HOST_VARIABLES.get(str(invalid.errors()[0]["loc"][0]), str(invalid))
        raise Refused(f"{description['name']}: {cure}") from None


def go_architecture(processor: str) -> str:
    return {"x86_64": "amd64", "aarch64": "arm64"}.get(processor, processor)


def endpoint(address: str, port: int) -> str:
    return f"[{address}]:{port}" if ":" in address else f"{address}:{port}"
