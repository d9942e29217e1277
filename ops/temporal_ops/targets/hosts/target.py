"""The hosts target."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, assert_never

from temporal_ops.core import steps
from temporal_ops.core.dynamic_config import DynamicConfig
from temporal_ops.core.endpoints import DatabaseLogin, Endpoints
from temporal_ops.core.observed import Deployment
from temporal_ops.errors import Refused, Unreachable
from temporal_ops.spec.model import Spec
from temporal_ops.targets.hosts import database, drift, guards, playbook, survey, variables
from temporal_ops.targets.hosts.backups import HostsBackups
from temporal_ops.targets.hosts.briefing import Briefing
from temporal_ops.targets.hosts.fleet import POSTGRES_PORT, Fleet
from temporal_ops.targets.hosts.machine import SERVER_UNIT
from temporal_ops.targets.hosts.secrets import ClusterSecrets

# Of the whole process, since an upgrade locks through one target and converges through others.
_held_locks: list[int] = []


class HostsTarget:
    def __init__(self, spec: Spec) -> None:
        self.spec = spec
        self.settings = variables.settings_of(spec)
        self.backups = HostsBackups(self._play)

    def render(self, dynamic_config: DynamicConfig) -> dict[str, str]:
        return {"variables.yml": variables.to_ansible_yaml(variables.to_variables(self.spec, dynamic_config))}

    def observe(self) -> Deployment:
        survey.forget()
        return drift.deployment(*self._look())

    def perform(self, step: steps.TargetStep) -> None:
        match step:
            case steps.Converge():
                self._fetch_programs()
                self._play("site", step.dynamic_config)
            case steps.SetDynamicConfig():
                self._play("dynamic_config", step.dynamic_config)
            case steps.RollServers():
                self._play("restart")
            case steps.Stop():
                self._play("stop")
            case steps.DeleteData():
                self._play("delete_data", temporal_confirm_delete=self.spec.name)
            case _:
                assert_never(step)

    @contextmanager
    def connect(self) -> Iterator[Endpoints]:
        fleet, _ = self._look()
        secrets = ClusterSecrets(self.spec)
        if foreign := list(guards.foreign_hosts(fleet, secrets)):
            raise Refused("\n".join(foreign))
        if not (running := [machine for machine in fleet.frontends if machine.state.runs(SERVER_UNIT)]):
            raise Unreachable(f"no frontend of {self.spec.name} is running; start them with `temporal-ops apply`")
        mtls = running[0].state.server and running[0].state.server.cluster["transport"] == "mtls"
        yield Endpoints(
            fleet.frontend_address(running[0]),
            tls=secrets.client(secrets.folder / "client", "temporal-ops") if mtls else None,
            database=self._database_login(fleet, secrets),
            metrics=tuple(f"http://{endpoint}/metrics" for endpoint in fleet.metrics_endpoints),
        )

    @contextmanager
    def lock(self) -> Iterator[None]:
        folder = ClusterSecrets(self.spec).folder
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        _held_locks.append(os.open(folder, os.O_RDONLY))
        try:
            try:
                fcntl.flock(_held_locks[-1], fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise Refused(f"another temporal-ops, or its Ansible, is changing {self.spec.name}; wait") from None
            yield
        finally:
            os.close(_held_locks.pop())

    def _look(self) -> tuple[Fleet, dict[str, str]]:
        """The hosts that answer, and why the others do not."""
        seen = survey.recent(self.settings.inventory, self.spec.name)
        return Fleet(self.spec, seen.machines, seen.monitors), seen.unreachable

    def _fetch_programs(self) -> None:
        """The play would do this too, but in silence, and a build takes minutes."""
        fleet, unreachable = self._look()
        if not unreachable:
            programs = Briefing(fleet).programs
            for program in (program for machine in fleet.machines for program in programs.missing_on(machine)):
                program.archive()

    def _play(self, name: str, dynamic_config: DynamicConfig | None = None, **more: Any) -> None:
        survey.forget()
        given = variables.to_variables(self.spec, dynamic_config or {})
        given |= {"temporal_from_command": True, **more}
        given["temporal_hosts"]["secrets"] = str(ClusterSecrets(self.spec).folder)
        playbook.run(name, self.settings.inventory, given, locks=_held_locks)

    def _database_login(self, fleet: Fleet, secrets: ClusterSecrets) -> DatabaseLogin | None:
        if external := self.spec.database.external:
            return DatabaseLogin.external(external, external.password.read())
        password, authority = secrets.password("temporal"), secrets.database_authority_file()
        for machine in fleet.databases:
            login = DatabaseLogin(
                machine.address, POSTGRES_PORT, "temporal", password, tls="verify-full", ca_file=authority
            )
            with suppress(Unreachable):
                if database.takes_writes(login):
                    return login
        return None
