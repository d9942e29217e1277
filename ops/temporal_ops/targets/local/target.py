"""The local target."""

import json
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import assert_never

from temporal_ops.adapters import postgres, server, visibility_indexes
from temporal_ops.adapters.files import to_yaml
from temporal_ops.adapters.waiting import run_blocking
from temporal_ops.core import defaults, steps
from temporal_ops.core.dynamic_config import DynamicConfig
from temporal_ops.core.endpoints import DatabaseLogin, Endpoints
from temporal_ops.core.observed import Component, Deployment
from temporal_ops.errors import Refused, Unreachable
from temporal_ops.spec.base import mebibytes
from temporal_ops.spec.database import POSTGRES_MAJOR
from temporal_ops.spec.local import LocalSettings
from temporal_ops.spec.model import Spec
from temporal_ops.targets.local import database, live_config, monitoring, seal, servers, supervisor
from temporal_ops.targets.local.backups import LocalBackups
from temporal_ops.targets.local.folder import ClusterFolder, Record
from temporal_ops.targets.local.ports import LOOPBACK, PortBlock, check_free
from temporal_ops.targets.local.service import Service

_SERVICES_PER_SERVER = 4


class LocalTarget:
    def __init__(self, spec: Spec) -> None:
        if spec.cluster.jwt:
            raise Refused(
                "cluster.jwt needs Kubernetes or hosts: a local cluster's inner ports are open to this machine"
            )
        self.spec = spec
        self.settings = spec.target.local or LocalSettings()
        self.folder = ClusterFolder(self.settings.dir or spec.folder / ".temporal-ops" / spec.name)
        self.ports = PortBlock(self.settings.port)
        self.server_ports = [self.ports.server(n, self.settings.instances) for n in range(self.settings.instances)]
        self.supervisor = supervisor.Supervisor(self.folder, self.ports.supervisor)
        self.backups = LocalBackups(spec, self.folder, self.ports)

    def render(self, dynamic_config: DynamicConfig) -> dict[str, str]:
        files = {"config/dynamic.yaml": to_yaml(dynamic_config)}
        for service in self._services():
            files |= {**service.files, f"services/{service.name}.json": json.dumps(service.description(), indent=2)}
        return files

    def observe(self) -> Deployment:
        record = self._record()
        if record is None:
            return Deployment(outdated=("nothing is deployed yet",))
        alive = self.supervisor.processes()
        wanted = self._services()
        names = [supervisor.NAME, *(service.name for service in wanted)]
        outdated = [f"{name} is not running" for name in names if name not in alive] if alive else ["it is stopped"]
        outdated += [f"{s.name} restarts with new settings" for s in wanted if s.name in alive and not self._current(s)]
        outdated += [f"{name} is no longer wanted" for name in alive if name not in names]
        if not outdated and record.version != self.spec.cluster.version:
            outdated.append("the last change did not finish")
        return Deployment(
            version=record.version,
            shards=record.shards if record.version else None,
            cluster_name=record.cluster_name if record.version else None,
            dynamic_config=live_config.read(self.folder) if record.version else None,
            components=tuple(
                Component(
                    name, name in alive, f"pid {alive[name].pid}" if name in alive else f"see {self.folder.log(name)}"
                )
                for name in names
            ),
            outdated=tuple(outdated),
        )

    def perform(self, step: steps.TargetStep) -> None:
        match step:
            case steps.Converge():
                self._converge(step.dynamic_config)
            case steps.SetDynamicConfig():
                self._set_dynamic_config(step.dynamic_config, always=True)
            case steps.RollServers():
                self._start_servers(every_one=True)
            case steps.Stop():
                if self._record():
                    self.supervisor.shut_down()
            case steps.DeleteData():
                if self._record():
                    self.folder.delete()
            case _:
                assert_never(step)

    @contextmanager
    def connect(self) -> Iterator[Endpoints]:
        record = self._record()
        if record is None or not self.supervisor.processes():
            raise Unreachable(f"{self.spec.name} is not running; start it with `temporal-ops apply`")
        # Until it is applied, a port changed in the spec may be somebody else's.
        ports = PortBlock(record.port)
        ui = f"http://{LOOPBACK}:{ports.ui}" if self.spec.cluster.ui else None
        instances = self.settings.instances
        metrics = tuple(f"http://{LOOPBACK}:{ports.server(n, instances).metrics}/metrics" for n in range(instances))
        yield Endpoints(f"{LOOPBACK}:{ports.frontend}", database=self._database_login(ports), ui=ui, metrics=metrics)

    def lock(self) -> AbstractContextManager[object]:
        return self.folder.lock()

    def _record(self) -> Record | None:
        record = self.folder.record()
        if record and record.name != self.spec.name:
            raise Refused(f"{self.folder.path} holds the cluster {record.name}; use that name or another folder")
        return record

    def _database_login(self, ports: PortBlock) -> DatabaseLogin:
        if external := self.spec.database.external:
            return DatabaseLogin.external(external, external.password.read())
        return database.login(self.folder, ports.postgres)

    def _services(self) -> list[Service]:
        return [*self._database_services(), *self._server_services(), *self._companions()]

    def _database_services(self) -> list[Service]:
        if self.spec.database.external:
            return []
        connections = defaults.connections_needed(self.spec.cluster, _SERVICES_PER_SERVER * self.settings.instances)
        major = (record := self._record()) and record.postgres_major
        settings = {"shared_buffers": f"{mebibytes(self.settings.memory) // 4}MB", **self.backups.postgres_settings}
        # The archiver comes first: a PostgreSQL that stops waits for its last segment to be uploaded.
        return [
            *self.backups.archivers(),
            database.service(self.ports.postgres, major or POSTGRES_MAJOR, connections, settings),
        ]

    def _server_services(self) -> list[Service]:
        login = self._database_login(self.ports)
        services = [
            servers.server_service(index, ports, self.spec.cluster, self.settings, login)
            for index, ports in enumerate(self.server_ports)
        ]
        return [seal.server(service) for service in services] if self._sealed() else services

    def _sealed(self) -> bool:
        record = self._record()
        return record is not None and record.sealed

    def _companions(self) -> list[Service]:
        """Started after the servers."""
        companions = [servers.balancer_service(self.ports, self.server_ports)] if len(self.server_ports) > 1 else []
        if self.spec.cluster.ui:
            companions.append(servers.ui_service(self.ports))
        login = self._database_login(self.ports)
        if self.settings.monitoring:
            companions += [
                self.backups.with_store_access(service) if service.name == monitoring.EXPORTER else service
                for service in monitoring.services(self.spec, self.folder, self.ports, self.server_ports, login)
            ]
        return [*companions, *self.backups.schedulers(login)]

    def _current(self, service: Service) -> bool:
        process = self.supervisor.processes().get(service.name)
        return process is not None and process.digest == service.digest

    def _keep_running(self, service: Service) -> None:
        """Waits until `observe` would see it."""
        if not self._current(service):
            self.supervisor.start(service)
            self.supervisor.wait_ready(service.name, lambda: self._current(service))

    def _running_servers(self) -> list[str]:
        return [name for name in self.supervisor.processes() if name.startswith(servers.PREFIX)]

    def _converge(self, dynamic_config: DynamicConfig) -> None:
        before = self._record()
        self._preflight(before)
        try:
            self._deploy(before, dynamic_config)
        except BaseException:
            # No server has ever run here, so there is nothing to lose and nothing worth keeping.
            if (record := self.folder.record()) and record.version is None and not before:
                self.supervisor.shut_down()
                self.folder.delete()
            raise

    def _preflight(self, record: Record | None) -> None:
        """Everything that can be refused, before anything is made."""
        self.folder.check_usable()
        if self._sealed():
            seal.check_spec(self.spec)
        if record and record.version:
            if (record.postgres_major is None) != bool(self.spec.database.external):
                raise Refused("moving between a bundled and an external database would leave the data behind")
            if record.postgres_major and not (self.folder.data / "PG_VERSION").exists():
                raise Refused(
                    f"{self.folder.data} should hold this cluster's data, but does not; put it back, restore a backup, "
                    "or start afresh with `temporal-ops down --delete-data`"
                )
        alive = self.supervisor.processes()
        ours = {port for name in alive for port in self.supervisor.launched(name)["ports"]}
        wanted = self._services()
        needed = {self.ports.supervisor: supervisor.NAME} | {port: s.name for s in wanted for port in s.ports}
        for port in sorted(needed.keys() - ours):
            check_free(port, needed[port])
        if self.spec.database.external:
            postgres.answers(self._database_login(self.ports))
        self.backups.preflight(new_database=not (self.spec.database.external or (record and record.version)))
        for service in wanted:
            if not self._current(service):
                service.fetch()

    def _deploy(self, before: Record | None, dynamic_config: DynamicConfig) -> None:
        cluster = self.spec.cluster
        if before and before.port != self.ports.frontend:
            self.supervisor.shut_down()
        record = Record(
            name=self.spec.name,
            postgres_major=None if self.spec.database.external else POSTGRES_MAJOR,
            port=self.ports.frontend,
            shards=cluster.shards,
            cluster_name=cluster.name,
        )
        if before and before.version:
            record = before.model_copy(update={"port": self.ports.frontend})
        self.folder.create(record)
        self.backups.configure(record.version or cluster.version, dynamic_config)
        self.supervisor.ensure_running()
        self._start_database()
        login = self._database_login(self.ports)
        if not all(map(self._current, self._server_services())):
            server.migrate_schema(server.server_location(cluster.version, self.settings.server), login)
            if not self._running_servers():
                visibility_indexes.converge(login, cluster.visibility_indexes)
        if not self.spec.database.external and not self._running_servers():
            database.forget_members(login)
        if record.sealed:
            seal.forget_peers(login, cluster.name)
        if self.settings.monitoring and not self.spec.database.external:
            monitoring.create_role(self.folder, self.ports.postgres)
        self._set_dynamic_config(dynamic_config)
        if record.version is None:
            self.folder.save(record.model_copy(update={"version": cluster.version}))
        for name in self.supervisor.registered() - {service.name for service in self._services()}:
            self.supervisor.stop(name)
        self._start_servers(every_one=False)
        for service in self._companions():
            self._keep_running(service)
        self.backups.configure(cluster.version, dynamic_config)
        self.folder.save(record.model_copy(update={"version": cluster.version}))

    def _start_database(self) -> None:
        if self.spec.database.external:
            return
        database.initialise(self.folder)
        for service in self._database_services():
            if service.name == database.NAME and not self._current(service):
                # A server that outlives its database finds its dead connections one by one, and fails calls meanwhile.
                for name in self._running_servers():
                    self.supervisor.stop(name)
            self._keep_running(service)
        admin = database.login(self.folder, self.ports.postgres, database.ADMIN)
        self.supervisor.wait_ready(database.NAME, lambda: postgres.answers(admin, "postgres"))
        database.create_databases(self.folder, self.ports.postgres)

    def _set_dynamic_config(self, config: DynamicConfig, *, always: bool = False) -> None:
        running = self._running_servers()
        logs_info = all(servers.logs_info(self.supervisor.launched(name)["env"]) for name in running)
        if self._sealed():
            config = seal.dynamic_config(config)
        live_config.replace(self.folder, config, running, logs_info=logs_info, always=always)
        record = self._record()
        self.backups.configure((record and record.version) or self.spec.cluster.version, config)

    def _start_servers(self, *, every_one: bool) -> None:
        """One at a time, and the dead before the living, so that a bad change never takes the last good one."""
        running = self._running_servers()
        pairs = sorted(zip(self._server_services(), self.server_ports, strict=True), key=lambda p: p[0].name in running)
        rolling = bool(running) and len(pairs) > 1
        for service, ports in pairs:
            if every_one or not self._current(service):
                self.supervisor.start(service)
            self.supervisor.wait_ready(
                service.name,
                lambda ports=ports: run_blocking(servers.serves(ports, with_shards=rolling)),  # type: ignore[misc]
            )
