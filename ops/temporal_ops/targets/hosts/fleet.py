"""What runs where: a spec laid over the hosts of an inventory."""

import math
from dataclasses import dataclass
from functools import cached_property

import yaml

from temporal_ops.core import defaults
from temporal_ops.core.dynamic_config import DynamicConfig
from temporal_ops.core.releases import numbers_of
from temporal_ops.core.wiring import Ports
from temporal_ops.spec.hosts import HostsSettings
from temporal_ops.spec.model import Spec
from temporal_ops.targets.hosts.machine import Machine, ServerSettings, endpoint
from temporal_ops.targets.hosts.variables import settings_of

# Metrics leave the usual 9090 to a Prometheus on the same host.
PORTS = Ports(metrics=9232)
EXPORTER_PORT, POSTGRES_PORT = 9233, 5432
# max_connections changes only with a restart of the database, so it grows in steps that leave room for more hosts.
_CONNECTION_STEP = 500


@dataclass(frozen=True)
class Fleet:
    spec: Spec
    machines: list[Machine]
    monitors: list[str]
    """The hosts that run Prometheus or Grafana."""
    restoring: bool = False
    """The database is about to be replaced from a backup."""

    @property
    def settings(self) -> HostsSettings:
        return settings_of(self.spec)

    @property
    def patroni(self) -> bool:
        return self.settings.postgres.failover == "patroni"

    @property
    def servers(self) -> list[Machine]:
        return [machine for machine in self.machines if machine.services]

    @property
    def frontends(self) -> list[Machine]:
        return [machine for machine in self.machines if "frontend" in machine.services]

    @property
    def databases(self) -> list[Machine]:
        return [machine for machine in self.machines if machine.holds_database]

    @property
    def verifier(self) -> Machine | None:
        """Where the copy runs: by default, away from the disk and the memory of the real database."""
        if not (self.spec.backup and self.spec.backup.verify_schedule):
            return None
        chosen = [machine for machine in self.machines if machine.chosen_verifier]
        spare = [machine for machine in self.servers if not machine.holds_database]
        return next(reversed(chosen or spare or self.servers), None)

    @property
    def deployed(self) -> ServerSettings | None:
        """The settings of the server with the oldest version: a roll is not over until that one has moved."""
        found = [machine.state.server for machine in self.servers if machine.state.server]
        return min(found, key=lambda server: numbers_of(server.cluster["version"]), default=None)

    @cached_property
    def dynamic_configs(self) -> list[DynamicConfig]:
        return [_parsed(machine.state.dynamic_config) for machine in self.servers if machine.state.dynamic_config]

    @property
    def deployed_config(self) -> DynamicConfig | None:
        """Hosts roll in order, so after an interruption the last one has the config that came before."""
        return self.dynamic_configs[-1] if self.dynamic_configs else None

    @property
    def new_database(self) -> bool:
        has_data = self.deployed or any(machine.state.has_database for machine in self.databases)
        return bool(self.databases) and not has_data and not self.restoring

    @property
    def etcd_founded(self) -> bool:
        """A founding that was cut short does not count: its members still wait for the rest."""
        return any(machine.state.has_etcd_data and machine.state.has_database for machine in self.databases)

    @property
    def service_instances(self) -> int:
        return sum(len(self.services(machine)) for machine in self.servers)

    @property
    def max_connections(self) -> int:
        needed = defaults.connections_needed(self.spec.cluster, self.service_instances)
        chosen = self.settings.postgres.settings.get("max_connections")
        return int(chosen or math.ceil(needed / _CONNECTION_STEP) * _CONNECTION_STEP)

    @property
    def metrics_endpoints(self) -> list[str]:
        return [endpoint(machine.address, PORTS.metrics) for machine in self.servers]

    @property
    def exporter_endpoints(self) -> list[str]:
        hosts = [machine for machine in self.machines if "temporal-exporter" in self.units(machine)]
        return [endpoint(machine.address, EXPORTER_PORT) for machine in hosts]

    def frontend_address(self, machine: Machine) -> str:
        return self.settings.frontend or endpoint(machine.address, PORTS.frontend.grpc)

    def services(self, machine: Machine) -> list[str]:
        internal = self.spec.cluster.jwt and "frontend" in machine.services
        return [*machine.services, *(["internal-frontend"] if internal else [])]

    def units(self, machine: Machine) -> list[str]:
        """The systemd units that belong on a host, in the order in which they start."""
        backed_up = self.spec.backup is not None
        wanted = {
            "archiver": backed_up and machine.holds_database,
            "etcd": machine.holds_database and self.patroni,
            "postgres": machine.holds_database,
            "proxy": machine.services and self.patroni,
            "server": machine.services,
            "backup": backed_up and machine in (self.databases or self.servers[:1]),
            "verifier.timer": machine is self.verifier,
            "ui": self.spec.cluster.ui and "frontend" in machine.services,
            "exporter": self.settings.exporter and [machine] == self.frontends[:1],
        }
        return [f"temporal-{name}" for name, belongs in wanted.items() if belongs]


def _parsed(text: str) -> DynamicConfig:
    try:
        config = yaml.load(text, yaml.CSafeLoader)
    except yaml.YAMLError:
        # A file broken by hand holds no value that a server would load.
        return {}
    return config if isinstance(config, dict) else {}
