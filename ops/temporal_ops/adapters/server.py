"""Temporal's programs: the server, its schema tool and the Web UI."""

import hashlib
import os
import platform
import shutil
import tarfile
from functools import partial
from pathlib import Path

from temporal_ops import assets
from temporal_ops.adapters import command, go
from temporal_ops.adapters.cache import cache_root, cached
from temporal_ops.core import releases
from temporal_ops.core.endpoints import DatabaseLogin
from temporal_ops.errors import OpsError, Refused
from temporal_ops.spec.programs import ServerSource

SERVER, SCHEMA_TOOL, UI = "temporal-server", "temporal-sql-tool", "temporal-ui"
UI_VERSION = "2.61.0"
UI_OVERRIDE = "TEMPORAL_OPS_UI_BIN"
_UI_HASH = "h1:RauN4r+8u3Mcum5Juai8wj2PxKefoduWJgGD6cEQ1Os="
_PACKAGES = {"go.temporal.io/server/cmd/server": SERVER, "go.temporal.io/server/cmd/tools/sql": SCHEMA_TOOL}


def server_location(version: str, source: ServerSource) -> Path:
    """The folder where the server and its schema tool are or will be. Fetches nothing."""
    if source.folder:
        return source.folder / version if (source.folder / version).is_dir() else source.folder
    if source.source == "release":
        return cache_root() / f"temporal-{version}-{hashlib.sha256(source.mirror.encode()).hexdigest()[:8]}"
    return cache_root() / f"temporal-{version}-built"


def server_folder(version: str, source: ServerSource | None = None) -> Path:
    """The folder with both programs, after building, downloading or checking them."""
    source = source or ServerSource()
    folder = server_location(version, source)
    if source.folder:
        _check_own_binaries(folder, version)
    elif source.source == "release":
        cached(folder.name, f"Downloading Temporal {version}", partial(_download, version, source.mirror))
    else:
        cached(folder.name, f"Building Temporal {version} (once; about three minutes)", partial(_build, version))
    return folder


def ui_location() -> Path:
    own = os.environ.get(UI_OVERRIDE)
    return (Path(own).absolute() if own else cache_root() / f"temporal-ui-{UI_VERSION}") / UI


def ui_binary() -> Path:
    binary = ui_location()
    if not os.environ.get(UI_OVERRIDE):
        package = {"github.com/temporalio/ui-server/v2/cmd/server": UI}
        build = partial(go.install, packages=package, version=f"v{UI_VERSION}", module_hash=_UI_HASH)
        cached(binary.parent.name, "Building Temporal's Web UI (once)", build)
    if not os.access(binary, os.X_OK):
        raise Refused(f"{binary} is missing; correct or unset {UI_OVERRIDE}, or set cluster.ui to false")
    return binary


def migrate_schema(programs: Path, login: DatabaseLogin) -> None:
    """Run the schema script that every target runs, with the tool in `programs`."""
    environment = {
        "PATH": f"{programs}{os.pathsep}{os.defpath}",
        "SQL_HOST": f"[{login.host}]" if ":" in login.host else login.host,
        "SQL_PORT": str(login.port),
        "SQL_USER": login.user,
        "SQL_PASSWORD": login.password,
        "SQL_TLS": str(login.tls != "disable").lower(),
        "SQL_TLS_DISABLE_HOST_VERIFICATION": str(login.tls == "require").lower(),
        "SQL_TLS_CA_FILE": str(login.ca_file or ""),
        "MAIN_DATABASE": login.databases.main,
        "VISIBILITY_DATABASE": login.databases.visibility,
    }
    command.run(["/bin/sh", assets.SCHEMA_SCRIPT], env=environment, secrets=[login.password], name=SCHEMA_TOOL)


def _build(version: str, folder: Path) -> None:
    try:
        go.install(folder, _PACKAGES, f"v{version}", releases.module_hash(version), tags="disable_grpc_modules")
    except command.CommandFailed as failure:
        raise OpsError(
            f"{failure}\nTo do without a build, set the target's server.source to release or folder."
        ) from None


def _download(version: str, mirror: str, folder: Path) -> None:
    import requests

    processor = {"x86_64": "amd64", "aarch64": "arm64"}.get(platform.machine(), platform.machine())
    name = f"temporal_{version}_{platform.system().lower()}_{processor}.tar.gz"
    release = f"{mirror.rstrip('/')}/v{version}"
    archive = folder / name
    try:
        checksums = requests.get(f"{release}/checksums.txt", timeout=60)
        checksums.raise_for_status()
        with requests.get(f"{release}/{name}", stream=True, timeout=60) as download, archive.open("wb") as file:
            download.raise_for_status()
            file.writelines(download.iter_content(1 << 20))
    except requests.RequestException as error:
        raise OpsError(f"cannot download Temporal {version}: {error}") from None
    with archive.open("rb") as content:
        digest = hashlib.file_digest(content, "sha256").hexdigest()
    if [digest, name] not in (line.split() for line in checksums.text.splitlines()):
        raise OpsError(f"{name} does not match the release's checksums.txt; it was discarded")
    with tarfile.open(archive) as contents:
        for member in contents:
            if member.name in (SERVER, SCHEMA_TOOL) and (packed := contents.extractfile(member)):
                with (folder / member.name).open("wb") as program:
                    shutil.copyfileobj(packed, program)
                (folder / member.name).chmod(0o755)
    archive.unlink()
    _check_own_binaries(folder, version)


def _check_own_binaries(folder: Path, version: str) -> None:
    for program in (SERVER, SCHEMA_TOOL):
        if not os.access(folder / program, os.X_OK):
            raise Refused(f"{folder / program} is missing or not executable; Temporal {version} needs it")
    reported = command.run([folder / SERVER, "--version"]).strip()
    if version not in reported.split():
        raise Refused(f"{folder / SERVER} reports {reported!r}, but {version} is wanted")
