"""Stand-ins for images that cannot be pulled: the real binaries, with the official images' paths and users."""

import compileall
import hashlib
import io
import json
import shutil
import subprocess
import sys
import tarfile
import tempfile
import tomllib
from dataclasses import dataclass, field
from pathlib import Path

from temporal_ops.adapters import command, conda, go, server
from temporal_ops.adapters.backup import barman, dumps
from temporal_ops.adapters.cache import cache_root, cached
from temporal_ops.spec.database import POSTGRES_MAJOR
from temporal_ops.spec.kubernetes import Images
from tests.rigs.box import require
from tests.rigs.rootfs import root_archive

REPOSITORY = Path(__file__).parents[2]
REGISTRY = "localhost"
TOOLKIT = f"{REGISTRY}/temporal-ops:test"
PAUSE = f"{REGISTRY}/pause:1"
SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin"
# Debian 12's Python, which the base image has.
PYTHON_VERSION = "3.11"
# The major of the tests' external database, which is not that of the toolkit's own PostgreSQL.
OLDER_POSTGRES = 15
PAUSE_PROGRAM = """
#include <signal.h>
#include <unistd.h>
static void leave(int signal) { _exit(0); }
int main(void) { signal(SIGTERM, leave); signal(SIGCHLD, SIG_IGN); for (;;) pause(); }
"""


@dataclass(frozen=True)
class Image:
    name: str
    layers: list[Path]
    config: dict = field(default_factory=dict)


def write_archive(images, stream):
    """Write what `docker save` would. A layer that several images share goes in once."""
    with tarfile.open(fileobj=stream, mode="w|", bufsize=1 << 20, copybufsize=1 << 20) as archive:

        def add_json(name, content):
            encoded = json.dumps(content).encode()
            entry = tarfile.TarInfo(name)
            entry.size = len(encoded)
            archive.addfile(entry, io.BytesIO(encoded))
            return name

        digests = {}
        for path in dict.fromkeys(path for image in images for path in image.layers):
            with path.open("rb") as file:
                digests[path] = hashlib.file_digest(file, "sha256").hexdigest()
            archive.add(path, f"{digests[path]}.tar")
        manifest = []
        for number, image in enumerate(images):
            description = {
                "architecture": "amd64",
                "os": "linux",
                "config": {"Env": [f"PATH={SYSTEM_PATH}"], **image.config},
                "rootfs": {"type": "layers", "diff_ids": [f"sha256:{digests[path]}" for path in image.layers]},
            }
            layers = [f"{digests[path]}.tar" for path in image.layers]
            manifest.append(
                {"Config": add_json(f"{number}.json", description), "RepoTags": [image.name], "Layers": layers}
            )
        add_json("manifest.json", manifest)


def load(images, loader):
    """Pipe the images into a command such as `docker load`."""
    with subprocess.Popen(loader, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as process:
        write_archive(images, process.stdin)
    assert process.returncode == 0, f"{loader} failed"


def layer(name, inputs, fill):
    """A cached tar of the folder that `fill` fills. It is built anew when `inputs` change."""

    def build(folder):
        root = folder / "root"
        root.mkdir()
        fill(root)
        command.run(["tar", "--numeric-owner", "-cf", folder / "layer.tar", "-C", root, "."])
        shutil.rmtree(root)

    key = hashlib.sha256(repr(inputs).encode()).hexdigest()[:12]
    return cached(f"rig-layer-{name}-{key}", f"Packing the {name} layer", build) / "layer.tar"


def files_layer(name, files):
    """Each place in the image gets a copy of a file or folder (a Path), or a script (a str)."""

    def fill(root):
        for place, source in files.items():
            target = root / place.lstrip("/")
            target.parent.mkdir(parents=True, exist_ok=True)
            if isinstance(source, str):
                target.write_text(source)
                target.chmod(0o755)
            else:
                command.run(["cp", "-a", source, target])

    return layer(name, files, fill)


def _busybox():
    """Like Alpine's: a shell and small tools, with no bash or curl."""
    require(busybox="busybox-static")

    def fill(root):
        (root / "bin").mkdir()
        shutil.copy(shutil.which("busybox"), root / "bin")
        for tool in set(command.run(["busybox", "--list"]).split()) - {"busybox"}:
            (root / "bin" / tool).symlink_to("busybox")
        (root / "etc").mkdir()
        (root / "etc/passwd").write_text("temporal:x:1000:1000::/home/temporal:/bin/sh\n")

    return layer("busybox", (), fill)


def debian():
    return Image(f"{REGISTRY}/debian-python:12", [root_archive("python3", "python3-venv")])


def pause():
    require(gcc="gcc")

    def fill(root):
        command.run(["gcc", "-static", "-x", "c", "-o", root / "pause", "-"], stdin=PAUSE_PROGRAM)

    return Image(PAUSE, [layer("pause", PAUSE_PROGRAM, fill)], {"Entrypoint": ["/pause"]})


def temporal(version):
    """The server's image and the schema tool's."""
    folder = server.server_folder(version)
    return [
        Image(
            f"{REGISTRY}/{repository}:{version}",
            [_busybox(), files_layer(program, {f"/usr/local/bin/{program}": folder / program})],
            {"User": "temporal"},
        )
        for repository, program in ((Images().server, "temporal-server"), (Images().admin_tools, "temporal-sql-tool"))
    ]


def web_ui():
    module = f"github.com/temporalio/ui-server/v2@v{Images().ui.partition(':')[2]}"

    def fill(root):
        source = Path(json.loads(go.run(["mod", "download", "-json", module], cwd=root))["Dir"])
        (root / "home/ui-server/config").mkdir(parents=True)
        shutil.copy(source / "config/docker.yaml", root / "home/ui-server/config")
        shutil.copy(server.ui_binary(), root / "home/ui-server/ui-server")

    return Image(f"{REGISTRY}/{Images().ui}", [_busybox(), layer("ui", module, fill)], {"User": "temporal"})


def postgres_layers():
    """Debian and conda-forge's PostgreSQL, and the folder of its programs."""
    programs = conda.POSTGRES.path("postgres").parent
    return [*debian().layers, files_layer("postgres", {str(programs.parent): programs.parent})], programs


def backup_layers():
    """What `temporal-ops backup-agent fetch` would bring, and the folder of barman's programs."""
    programs = barman.PROGRAM.path("barman-cloud-backup").parent
    return [postgres_layers()[0][-1], files_layer("barman", {str(programs.parent): programs.parent})], programs


def older_postgres_layer():
    folder = dumps.programs(OLDER_POSTGRES).path("pg_dump").parents[1]
    return files_layer("older-postgres", {str(folder): folder})


def postgres():
    layers, programs = postgres_layers()
    files = {
        "/etc/passwd": "root:x:0:0::/root:/bin/sh\npostgres:x:999:999::/var/lib/postgresql:/bin/sh\n",
        "/usr/local/bin/docker-entrypoint.sh": Path(__file__).with_name("postgres_entrypoint.sh").read_text(),
    }
    config = {
        "Env": [f"PATH={programs}:{SYSTEM_PATH}", "PGDATA=/var/lib/postgresql/data"],
        "Entrypoint": ["docker-entrypoint.sh"],
        "StopSignal": "SIGINT",
    }
    return Image(f"{REGISTRY}/library/postgres:{POSTGRES_MAJOR}", [*layers, files_layer("entrypoint", files)], config)


def wheelhouse():
    """Wheels of everything that building and running the toolkit takes, for the base image's Python."""
    project = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())
    wanted = project["project"]["dependencies"] + project["build-system"]["requires"]
    constraints = REPOSITORY / "constraints.txt"

    def download(folder):
        options = ["--only-binary", ":all:", "--python-version", PYTHON_VERSION, "--constraint", constraints]
        command.run([sys.executable, "-m", "pip", "download", "--dest", folder, *options, *wanted])

    key = hashlib.sha256(repr((wanted, constraints.read_text())).encode()).hexdigest()[:12]
    return cached(f"rig-wheels-{key}", "Fetching the toolkit's dependencies", download)


def toolkit(folder, more_layers=()):
    """The working tree's toolkit, without the Docker build that tests/containers does. Writes a layer in `folder`."""
    site = f"usr/local/lib/python{PYTHON_VERSION}/dist-packages"
    wheels = wheelhouse()

    def install(root):
        options = ["--target", root / site, "--python", sys.executable, "--python-version", PYTHON_VERSION, "--no-deps"]
        uv = Path(sys.executable).with_name("uv")
        command.run(
            [uv, "pip", "install", "--compile-bytecode", "--link-mode", "copy", *options, *wheels.glob("*.whl")]
        )

    source = folder / "toolkit.tar"
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        root = Path(scratch)
        for package in ("ops/temporal_ops", "smoke/temporal_smoke"):
            shutil.copytree(REPOSITORY / package, root / site / Path(package).name)
        compileall.compile_dir(root / site, quiet=2)
        launcher = root / "usr/local/bin/temporal-ops"
        launcher.parent.mkdir()
        launcher.write_text("#!/usr/bin/python3\nfrom temporal_ops.cli.main import main\nmain()\n")
        launcher.chmod(0o755)
        (root / "etc").mkdir()
        (root / "etc/passwd").write_text("root:x:0:0::/root:/bin/sh\npostgres:x:999:999::/tmp:/bin/sh\n")
        command.run(["tar", "--mode", "a+rX", "-cf", source, "-C", root, "usr", "etc"])
    config = {
        "User": "1000:1000",
        "WorkingDir": "/tmp",
        "Env": [
            f"PATH={SYSTEM_PATH}",
            "HOME=/tmp",
            "AWS_EC2_METADATA_DISABLED=true",
            f"TEMPORAL_OPS_CACHE={cache_root()}",
        ],
    }
    return Image(TOOLKIT, [*debian().layers, layer("dependencies", wheels, install), source, *more_layers], config)
