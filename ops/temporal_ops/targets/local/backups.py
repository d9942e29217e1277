"""The backups of a local cluster: its two agents, and its side of taking and restoring one."""

import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from temporal_ops.adapters import temporal
from temporal_ops.adapters.backup import barman, catalog, recovery
from temporal_ops.adapters.backup.agent import Agent, foreign_backups
from temporal_ops.adapters.backup.offline import DataDirectory
from temporal_ops.adapters.backup.store import RCLONE, Store, credentials, open_store
from temporal_ops.adapters.files import write_whole
from temporal_ops.core.backup import config
from temporal_ops.core.backup.points import Point
from temporal_ops.core.dynamic_config import DynamicConfig
from temporal_ops.core.endpoints import DatabaseLogin, Endpoints
from temporal_ops.errors import OpsError, Refused
from temporal_ops.spec.backup import Backup
from temporal_ops.spec.database import POSTGRES_MAJOR
from temporal_ops.spec.model import Spec
from temporal_ops.spec.secrets import SecretRef
from temporal_ops.targets.local import database
from temporal_ops.targets.local.folder import ClusterFolder, Record
from temporal_ops.targets.local.ports import LOOPBACK, PortBlock
from temporal_ops.targets.local.service import Service, unprivileged_user
from temporal_ops.targets.local.supervisor import Supervisor

ARCHIVER, SCHEDULER = "backup-archiver", "backup-scheduler"
_CONFIG, _SETTINGS = "config/backup.json", "BACKUP_SETTINGS"
# Where the programs are, and what an S3 client reads when the spec names no keys.
_PROGRAM_VARIABLES, _AWS_VARIABLES = ("TEMPORAL_OPS_CACHE", "XDG_CACHE_HOME"), "AWS_"


@dataclass(frozen=True)
class LocalBackups:
    spec: Spec
    folder: ClusterFolder
    ports: PortBlock

    def read_secret(self, reference: SecretRef) -> str:
        return reference.read()

    def take(self, *, if_due: bool) -> None:
        deployed, record = self._deployed(), self.folder.record()
        if deployed is None or record is None or deployed.backup != self._settings_without_keys():
            raise Refused("these backup settings are not applied yet; run `temporal-ops apply` first")
        ports = PortBlock(record.port)
        admin = database.login(self.folder, ports.postgres, database.ADMIN)
        options = temporal.connect_options(Endpoints(f"{LOOPBACK}:{ports.frontend}"))
        with open_store(self._settings, credentials(self._settings)) as store:
            Agent(store, deployed, admin, options, self.folder.data).take(if_due=if_due)

    def restore(self, point: Point) -> None:
        with open_store(self._settings, credentials(self._settings)) as store:
            self.restore_from(store, point)

    def restore_from(
        self, store: Store, point: Point, *, sealed: bool = False, inspect: recovery.Inspection | None = None
    ) -> None:
        record = Record(
            name=self.spec.name,
            postgres_major=POSTGRES_MAJOR,
            port=self.ports.frontend,
            shards=point.backup.identity.shards,
            cluster_name=point.backup.identity.cluster_name,
            version=point.backup.version,
            sealed=sealed,
        )
        self.folder.check_usable()
        recovery.check_room(point.backup, self.folder.data, for_copy=sealed)
        # A record with a version makes `apply` expect data, so a failed restore cannot end in an empty cluster.
        if not ((before := self.folder.record()) and before.version):
            self.folder.create(record)
        passwords = recovery.Passwords(
            *(self.folder.ensure_secret(f"{role}-password") for role in (database.ADMIN, database.OWNER))
        )
        recovery.restore(store, point, DataDirectory(self.folder.data, unprivileged_user()), passwords, inspect)
        self.folder.save(record)

    def discard_replaced(self) -> None:
        if self.folder.record():
            recovery.discard_replaced(self.folder.data)

    def preflight(self, *, new_database: bool) -> None:
        """Only new settings and keys are tried: a store that is down must not keep a cluster from starting."""
        if self.spec.backup is None or not (new_database or self._access_changed()):
            return
        try:
            with open_store(self._settings, credentials(self._settings), create=True) as store:
                if new_database and (last := catalog.newest(store)):
                    raise Refused(foreign_backups(store, last))
                store.objects("catalog/")
        except OpsError as error:
            raise Refused(str(error)) from None

    def configure(self, version: str, dynamic_config: DynamicConfig) -> None:
        """The agents read this before each backup, so it restarts nothing."""
        file = self.folder.path / _CONFIG
        if self.spec.backup:
            write_whole(file, config.agent_config(self.spec.with_version(version), dynamic_config))
        else:
            file.unlink(missing_ok=True)

    @property
    def postgres_settings(self) -> dict[str, str]:
        return config.POSTGRES_SETTINGS if self.spec.backup else {}

    def archivers(self) -> list[Service]:
        if self.spec.backup is None or self.spec.database.external:
            return []
        return [self._agent(ARCHIVER, "archive", "--data", self.folder.data.name)]

    def schedulers(self, owner: DatabaseLogin) -> list[Service]:
        if self.spec.backup is None:
            return []
        external = self.spec.database.external
        login = owner if external else database.login(self.folder, self.ports.postgres, database.ADMIN)
        data = () if external else ("--data", self.folder.data.name)
        service = self._agent(SCHEDULER, "schedule", *data, "--scratch", str(scratch_folder(self.folder, "verify")))
        reach = {"TEMPORAL_ADDRESS": f"{LOOPBACK}:{self.ports.frontend}", "TEMPORAL_CONFIG_FILE": os.devnull}
        return [
            replace(
                service,
                env={**service.env, **reach, **database.login_variables(login)},
                secret_env={**service.secret_env, "TEMPORAL_OPS_DATABASE_PASSWORD": login.password},
                # Time to remove the copy of a verification that it was running.
                stop_seconds=120,
            )
        ]

    def with_store_access(self, service: Service) -> Service:
        if self.spec.backup is None:
            return service
        own = {
            name: value
            for name, value in os.environ.items()
            if name in _PROGRAM_VARIABLES or (name.startswith("TEMPORAL_OPS_") and name.endswith("_BIN"))
        }
        ambient = {name: value for name, value in os.environ.items() if name.startswith(_AWS_VARIABLES)}
        keys = credentials(self._settings)
        if keys or self._settings.folder:
            ambient = {name: value for name, value in ambient.items() if name == "AWS_CA_BUNDLE" and keys}
        # The settings are here so that a change of them restarts the service.
        settings = {config.VARIABLE: _CONFIG, _SETTINGS: self._settings.model_dump_json()}
        return replace(
            service,
            env={**service.env, **own, **settings, "HOME": str(Path.home())},
            secret_env={**service.secret_env, **ambient, **keys},
        )

    @property
    def _settings(self) -> Backup:
        assert self.spec.backup, "callers check that the spec has backups"
        return self.spec.backup

    def _settings_without_keys(self) -> Backup:
        return self._settings.model_copy(update={"access_key": None, "secret_key": None})

    def _deployed(self) -> config.AgentConfig | None:
        file = self.folder.path / _CONFIG
        return config.AgentConfig.model_validate_json(file.read_bytes()) if file.exists() else None

    def _access_changed(self) -> bool:
        def access(environment: Mapping[str, str]) -> dict[str, str]:
            return {name: value for name, value in environment.items() if name.startswith((_AWS_VARIABLES, _SETTINGS))}

        wanted = self._agent(SCHEDULER)
        try:
            launched = Supervisor(self.folder, self.ports.supervisor).launched(SCHEDULER)["env"]
        except FileNotFoundError:
            return True
        return access(launched) != access({**wanted.env, **wanted.secret_env})

    def _agent(self, name: str, *arguments: str) -> Service:
        argv = (sys.executable, "-I", "-m", "temporal_ops", "backup-agent", *arguments)
        return self.with_store_access(Service(name, argv, fetch=self._fetch))

    def _fetch(self) -> None:
        if self.spec.database.external:
            return
        barman.PROGRAM.path("barman-cloud-backup")
        if self._settings.folder:
            RCLONE.path("rclone")


def scratch_folder(folder: ClusterFolder, purpose: str) -> Path:
    """Beside the cluster's own folder, whose disk was chosen for data of this size."""
    return folder.path.with_name(f"{folder.path.name}.{purpose}")
