"""The programs that hosts get, each in a folder of its own, and the archives that carry the controller's."""

import hashlib
import tarfile
import tempfile
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from temporal_ops.adapters import command, conda, postgres, server
from temporal_ops.adapters.backup import barman
from temporal_ops.adapters.cache import cached
from temporal_ops.adapters.waiting import run_blocking
from temporal_ops.core.endpoints import DatabaseLogin
from temporal_ops.errors import OpsError, Refused, Unreachable
from temporal_ops.spec.database import POSTGRES_MAJOR
from temporal_ops.spec.programs import RELEASES_URL
from temporal_ops.targets.hosts.fleet import Fleet
from temporal_ops.targets.hosts.machine import Machine
from temporal_ops.targets.hosts.toolkit_wheel import ToolkitWheel

HOME = "/opt/temporal"
PATRONI = "patroni[etcd3]>=4.1,<5"
UI_PROGRAM = "ui-server"
_UI_RELEASES_URL = "https://github.com/temporalio/ui-server/releases/download"

# Given a scratch folder, returns what to pack: each path by its name in the archive.
Gather = Callable[[Path], Mapping[str, Path]]


@dataclass(frozen=True)
class Program:
    name: str
    id: str
    """Changes whenever the folder's content should."""
    gather: Gather | None = None
    url_stem: str | None = None
    """Of a release that each host downloads: the archive's address, up to the platform."""
    checksums_url: str | None = None

    @property
    def folder(self) -> str:
        return f"{HOME}/{self.name}"

    def archive(self) -> Path | None:
        if not (gather := self.gather):
            return None

        def pack(folder: Path) -> None:
            with tempfile.TemporaryDirectory() as scratch, tarfile.open(folder / "program.tar", "w") as archive:
                for name, path in gather(Path(scratch)).items():
                    archive.add(path.resolve(), name, filter=_for_every_user)

        return cached(f"hosts-{self.name}-{self.id}", f"Packing {self.name} for the hosts", pack) / "program.tar"

    def describe(self, *, packed: bool) -> dict[str, str | None]:
        archive = self.archive() if packed else None
        return {
            "folder": self.folder,
            "id": self.id,
            "archive": str(archive) if archive else None,
            "urlStem": self.url_stem,
            "checksumsUrl": self.checksums_url,
        }


def _for_every_user(member: tarfile.TarInfo) -> tarfile.TarInfo:
    member.mode = 0o755 if member.mode & 0o100 else 0o644
    return member


def _content_id(files: Iterable[Path]) -> str:
    total = hashlib.sha256()
    for path in files:
        with path.open("rb") as file:
            total.update(hashlib.file_digest(file, "sha256").digest())
    return total.hexdigest()[:12]


def conda_program(name: str, version: str, packages: tuple[str, ...]) -> Program:
    """Conda packages hold their own path, so they are installed anew for the folder that they get on a host."""

    def gather(scratch: Path) -> dict[str, Path]:
        try:
            run_blocking(conda.install(packages, scratch, runs_in=f"{HOME}/{name}-{version}"))
        except Exception as error:  # rattler's errors share no base class.
            raise OpsError(f"cannot fetch {name} from conda-forge for the hosts: {error}") from None
        return {path.name: path for path in scratch.iterdir() if path.name != "include"}

    return Program(f"{name}-{version}", "conda", gather)


def controller_postgres() -> Program:
    version = command.run([conda.POSTGRES.path("postgres"), "--version"]).split()[2]
    return conda_program("postgres", version, (f"postgresql {version}.*",))


def dump_programs(major: int) -> Program:
    """A dump restores into the database that it came from only if that major version's own pg_dump took it."""
    return conda_program("postgres", str(major), (f"postgresql {major}.*",))


def controller_barman() -> Program:
    """Its Python runs from any folder; only the first line of each script names one."""
    name = barman.PROGRAM.location("python").parent.parent.name

    def gather(scratch: Path) -> dict[str, Path]:
        scripts = barman.PROGRAM.path("barman-cloud-backup").parent
        contents = {part: scripts.parent / part for part in ("bin", "lib", "ssl")}
        for script in scripts.glob("barman-cloud-*"):
            (moved := scratch / script.name).write_text(f"#!{HOME}/{name}/bin/python\n{script.read_text('utf-8')}")
            moved.chmod(0o755)
            contents[f"bin/{script.name}"] = moved
        return contents

    return Program(name, "conda", gather)


class Programs:
    """Naming a program builds nothing; only `Program.archive` does."""

    def __init__(self, fleet: Fleet) -> None:
        self._fleet = fleet
        self._source = fleet.settings.server

    def of(self, machine: Machine) -> list[Program]:
        units = self._fleet.units(machine)
        verifies = machine is self._fleet.verifier
        wanted = [
            self.server if "temporal-server" in units or verifies else None,
            self.ui if "temporal-ui" in units else None,
            self.postgres if {"temporal-postgres", "temporal-backup"} & set(units) else None,
            self.copy_postgres if verifies else None,
            controller_barman() if "temporal-archiver" in units else None,
            self.toolkit,
            self.wheels,
        ]
        return list({program.folder: program for program in wanted if program}.values())

    def missing_on(self, machine: Machine) -> list[Program]:
        return [program for program in self.of(machine) if machine.state.programs.get(program.folder) != program.id]

    def folders(self) -> dict[str, str]:
        return {
            "server": self.server.folder,
            "ui": self.ui.folder if self._fleet.spec.cluster.ui else "",
            "barman": controller_barman().folder if self._fleet.spec.backup else "",
            "postgres": self.postgres.folder if self.postgres else f"/usr/lib/postgresql/{POSTGRES_MAJOR}",
            "copyPostgres": self.copy_postgres.folder if self._fleet.verifier else "",
        }

    def toolkit_install(self, machine: Machine) -> dict[str, object]:
        """What pip is to install on a host."""
        patroni = [PATRONI] if machine.holds_database and self._fleet.patroni else []
        return {
            "id": " ".join([self._wheel.version, *patroni]),
            "requirements": [f"{self.toolkit.folder}/{self._wheel.name}", *patroni],
            "pipOptions": ["--no-index", "--find-links", self.wheels.folder] if self.wheels else [],
        }

    @cached_property
    def server(self) -> Program:
        version, source = self._fleet.spec.cluster.version, self._source
        if source.source == "release":
            release = f"{source.mirror.rstrip('/')}/v{version}"
            stem, checksums = f"{release}/temporal_{version}", f"{release}/checksums.txt"
            return Program(f"server-{version}", "release", url_stem=stem, checksums_url=checksums)

        def binaries(_: Path | None = None) -> dict[str, Path]:
            return {name: server.server_folder(version, source) / name for name in (server.SERVER, server.SCHEMA_TOOL)}

        build = _content_id(binaries().values()) if source.folder else "built"
        return Program(f"server-{version}-{build}", build, binaries)

    @cached_property
    def ui(self) -> Program:
        version, source = server.UI_VERSION, self._source
        if source.source == "release":
            mirror = _UI_RELEASES_URL if source.mirror == RELEASES_URL else source.mirror.rstrip("/")
            stem = f"{mirror}/v{version}/{UI_PROGRAM}_{version}"
            return Program(f"ui-{version}", "release", url_stem=stem, checksums_url=f"{stem}_checksums.txt")
        if not source.folder:
            return Program(f"ui-{version}-built", "built", lambda _: {UI_PROGRAM: server.ui_binary()})
        if not (binary := source.folder / UI_PROGRAM).is_file():
            raise Refused(f"{binary} is missing; put the Web UI's binary there, or set cluster.ui to false")
        build = _content_id([binary])
        return Program(f"ui-{build}", build, lambda _: {UI_PROGRAM: binary})

    @cached_property
    def postgres(self) -> Program | None:
        if self.dumped_major:
            return dump_programs(self.dumped_major)
        return controller_postgres() if self._fleet.settings.postgres.source == "controller" else None

    @cached_property
    def copy_postgres(self) -> Program:
        """For the verifier's copy. It is what `backup verify` runs on the controller, whatever the real one is."""
        return controller_postgres()

    @cached_property
    def dumped_major(self) -> int | None:
        """The version of an external database that has backups."""
        spec = self._fleet.spec
        if not (spec.backup and (external := spec.database.external)):
            return None
        try:
            with postgres.connect(DatabaseLogin.external(external, external.password.read())) as connection:
                return connection.info.server_version // 10000
        except Unreachable as error:
            raise Refused(f"the controller must reach an external database that has backups: {error}") from None

    @cached_property
    def toolkit(self) -> Program:
        def gather(scratch: Path) -> dict[str, Path]:
            self._wheel.write(scratch)
            return {self._wheel.name: scratch / self._wheel.name}

        return Program("toolkit-wheel", self._wheel.version, gather)

    @cached_property
    def wheels(self) -> Program | None:
        if not (folder := self._fleet.settings.wheels):
            return None
        if not (wheels := {path.name: path for path in sorted(folder.glob("*.whl"))}):
            raise Refused(f"{folder} holds no wheels; fill it with `pip wheel`, or unset the hosts setting `wheels`")
        # An index never changes a wheel under its name.
        return Program("wheels", hashlib.sha256(" ".join(wheels).encode()).hexdigest()[:12], lambda _: wheels)

    @cached_property
    def _wheel(self) -> ToolkitWheel:
        return ToolkitWheel.of_installed()
