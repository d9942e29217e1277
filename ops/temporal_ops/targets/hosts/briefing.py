"""What the controller works out for the roles: each host's part, its programs and its secrets."""

import json
import shlex
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

from cronsim import CronSim

from temporal_ops import assets
from temporal_ops.adapters.backup.store import credentials
from temporal_ops.core.backup.config import agent_config
from temporal_ops.core.wiring import ServicePorts
from temporal_ops.errors import Refused
from temporal_ops.targets.hosts import guards
from temporal_ops.targets.hosts.fleet import PORTS, Fleet
from temporal_ops.targets.hosts.machine import Machine, endpoint
from temporal_ops.targets.hosts.programs import Programs
from temporal_ops.targets.hosts.secrets import AUTHORITIES, ClusterSecrets
from temporal_ops.targets.hosts.toolkit_wheel import digest, read_tree

EXTERNAL_CA = "external-database-ca.crt"
_DASHBOARDS = assets.bundle() / "dashboards"


class Briefing:
    def __init__(self, fleet: Fleet) -> None:
        self.fleet = fleet
        self.secrets = ClusterSecrets(fleet.spec)
        self.programs = Programs(fleet)
        if refusals := guards.refusals(fleet, self.secrets):
            raise Refused("\n".join(refusals))

    def for_roles(self, *, check_mode: bool) -> dict[str, Any]:
        """Check mode builds nothing and saves nothing."""
        answer = {"plan": self._plan(packed=not check_mode), "secrets": self._secrets}
        if not check_mode:
            self.secrets.save()
        return answer

    @cached_property
    def converged(self) -> dict[str, Any]:
        """Everything that decides what the hosts hold, dynamic config aside. They keep it once they match."""
        fleet, spec = self.fleet, self.fleet.spec
        secrets = json.dumps([self._secrets, self._authorities], sort_keys=True).encode()
        return {
            "cluster": spec.cluster.model_dump(mode="json"),
            "database": self._external_database,
            "postgres": fleet.settings.postgres.model_dump(mode="json"),
            "frontend": fleet.settings.frontend,
            "backup": self._backup and self._backup["backup"],
            "inventory": {
                machine.name: {"address": machine.address, "services": machine.services, "units": fleet.units(machine)}
                for machine in fleet.machines
            },
            "monitoring": fleet.monitors and [fleet.monitors, digest(read_tree(_DASHBOARDS))],
            "programs": {**self.programs.folders(), "toolkit": self.programs.toolkit.id},
            "roles": digest(read_tree(assets.bundle() / "ansible" / "roles")),
            "certificates or passwords": digest({"all": secrets}),
        }

    def _plan(self, *, packed: bool) -> dict[str, Any]:
        fleet = self.fleet
        return {
            "cluster": fleet.spec.cluster.model_dump(mode="json"),
            "postgres": fleet.settings.postgres.model_dump(mode="json"),
            "externalDatabase": self._external_database,
            "frontendAddress": fleet.frontend_address(fleet.frontends[0]),
            "callerLink": self._caller_link,
            "callerAddress": endpoint(fleet.frontends[0].address, self._caller_ports.grpc),
            "backup": self._backup,
            "verifyCalendar": self._verify_calendar,
            "dumpedMajor": self.programs.dumped_major,
            "newDatabase": fleet.new_database,
            "etcdFounded": fleet.etcd_founded,
            "deployedVersion": fleet.deployed and fleet.deployed.cluster["version"],
            "maxConnections": fleet.max_connections,
            "servers": [machine.name for machine in fleet.servers],
            "frontends": [machine.name for machine in fleet.frontends],
            "databases": [machine.name for machine in fleet.databases],
            "metrics": {"servers": fleet.metrics_endpoints, "exporters": fleet.exporter_endpoints},
            "dashboards": str(_DASHBOARDS),
            "folders": self.programs.folders(),
            "identity": self.secrets.identity(),
            "authorities": self._authorities,
            "converged": self.converged,
            "preflight": {
                "deployedConfig": fleet.deployed_config,
                "serviceInstances": fleet.service_instances,
            },
            "hosts": {
                machine.name: {
                    "address": machine.address,
                    "architecture": machine.architecture,
                    "services": fleet.services(machine),
                    "units": fleet.units(machine),
                    "missingPrograms": [each.describe(packed=packed) for each in self.programs.missing_on(machine)],
                    "toolkit": self.programs.toolkit_install(machine),
                }
                for machine in fleet.machines
            },
        }

    @property
    def _caller_link(self) -> str:
        """With JWT the toolkit's services have no token, so they call the internal frontend as peers."""
        return "internode" if self.fleet.spec.cluster.jwt else "frontend"

    @property
    def _caller_ports(self) -> ServicePorts:
        return PORTS.internal_frontend if self.fleet.spec.cluster.jwt else PORTS.frontend

    @cached_property
    def _backup(self) -> dict[str, Any] | None:
        """The agent's config, which the roles complete with the dynamic config."""
        if not self.fleet.spec.backup:
            return None
        config: dict[str, Any] = json.loads(agent_config(self.fleet.spec, {}))
        # Where a controller keeps its files says nothing of the cluster, and would change with each controller.
        for path in ("inventory", "secrets", "wheels"):
            config["spec"]["target"]["hosts"].pop(path, None)
        return config

    @property
    def _verify_calendar(self) -> str | None:
        """The schedule's minutes, in every hour. The agent knows if it is due, so a missed run is made up for."""
        backup = self.fleet.spec.backup
        if not (backup and backup.verify_schedule):
            return None
        minutes = sorted(CronSim(backup.verify_schedule, datetime.now(UTC)).minutes)
        return f"*:{','.join(map(str, minutes))} UTC"

    @property
    def _external_database(self) -> dict[str, Any] | None:
        if not (external := self.fleet.spec.database.external):
            return None
        wiring = external.model_dump(mode="json", exclude={"password", "ca_file"})
        return wiring | {"caFile": f"/etc/temporal/authorities/{EXTERNAL_CA}" if external.ca_file else ""}

    @cached_property
    def _authorities(self) -> dict[str, str]:
        files = {f"{link}-ca.crt": self.secrets.bundle(link) for link in AUTHORITIES}
        if (external := self.fleet.spec.database.external) and external.ca_file:
            files[EXTERNAL_CA] = external.ca_file.read_text("utf-8-sig")
        return files

    @cached_property
    def _secrets(self) -> dict[str, dict[str, Any]]:
        return {machine.name: self._secrets_of(machine) for machine in self.fleet.machines}

    def _secrets_of(self, machine: Machine) -> dict[str, Any]:
        """Only what the host's own services need."""
        secrets, external = self.secrets, self.fleet.spec.database.external
        held: dict[str, Any] = {
            "temporal.password": external.password.read() if external else secrets.password("temporal")
        }
        if not external:
            held["monitor.password"] = secrets.password("temporal_monitor")
        if machine.services:
            for link in ("internode", "frontend"):
                held[f"{link}.pem"] = secrets.certificate(link, machine.name, self._names(machine, link))
            held["environment"] = self._environment
        if callers := {"temporal-ui", "temporal-exporter", "temporal-backup"} & set(self.fleet.units(machine)):
            held["caller.pem"] = secrets.certificate(self._caller_link, f"tools on {machine.name}")
        if callers or machine is self.fleet.verifier:
            backup = self.fleet.spec.backup
            variables = self._environment | credentials(backup) if backup else {}
            held["store.env"] = "".join(f"{name}={shlex.quote(value)}\n" for name, value in variables.items())
        if machine.holds_database:
            # Servers reach Patroni's leader through a proxy on their own loopback.
            held["database.pem"] = secrets.certificate("database", machine.name, [machine.address, "127.0.0.1"])
            held["postgres.password"] = secrets.password("postgres")
        return held

    @property
    def _environment(self) -> dict[str, str]:
        return {name: value.read() for name, value in self.fleet.settings.environment.items()}

    def _names(self, machine: Machine, link: str) -> list[str]:
        balancer = self.fleet.settings.frontend if link == "frontend" else None
        more = [balancer.rpartition(":")[0].strip("[]")] if balancer else []
        return [self.secrets.server_name(link), machine.address, *more]
