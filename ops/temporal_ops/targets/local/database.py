"""The bundled PostgreSQL of a local cluster."""

import os
import re
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path

from psycopg import sql

from temporal_ops.adapters import command, conda, postgres
from temporal_ops.adapters.roles import ADMIN as ADMIN
from temporal_ops.adapters.roles import INITDB_OPTIONS, ensure_databases
from temporal_ops.adapters.roles import OWNER as OWNER
from temporal_ops.adapters.roles import ensure_role as ensure_role
from temporal_ops.core import defaults
from temporal_ops.core.endpoints import DatabaseLogin
from temporal_ops.errors import Refused
from temporal_ops.targets.local.folder import ClusterFolder
from temporal_ops.targets.local.ports import LOOPBACK
from temporal_ops.targets.local.service import Service, unprivileged_user

NAME = "postgres"


def login(folder: ClusterFolder, port: int, user: str = OWNER) -> DatabaseLogin:
    return DatabaseLogin(LOOPBACK, port, user, folder.secret(f"{user}-password"))


def login_variables(login: DatabaseLogin) -> dict[str, str]:
    """How our own services are told a login, less its password."""
    settings = {
        "HOST": login.host,
        "PORT": login.port,
        "USER": login.user,
        "MAIN": login.databases.main,
        "VISIBILITY": login.databases.visibility,
        "TLS": login.tls,
        "CA_FILE": login.ca_file or "",
    }
    return {f"TEMPORAL_OPS_DATABASE_{name}": str(value) for name, value in settings.items()}


def data_path() -> str:
    """How PostgreSQL names its data directory, which is also its working directory.

    Under root it runs as a user who may not enter the folders above, and this link leads past them.
    """
    return "/proc/self/cwd" if unprivileged_user() else "."


def service(port: int, major: int, max_connections: int, more_settings: Mapping[str, str] | None = None) -> Service:
    settings = {
        **defaults.POSTGRES_SETTINGS,
        "listen_addresses": LOOPBACK,
        "port": str(port),
        "unix_socket_directories": "",
        "max_connections": str(max_connections),
        **(more_settings or {}),
    }
    return Service(
        NAME,
        (
            conda.POSTGRES.location("postgres"),
            "-D",
            data_path(),
            *(f"--{key}={value}" for key, value in settings.items()),
        ),
        env={"LC_ALL": "C"},
        ports=(port,),
        cwd="postgres",
        unprivileged=True,
        # SIGTERM would wait for every client to leave.
        stop_signal="INT",
        stop_seconds=240,
        fetch=lambda: _check_program(major),
    )


def _check_program(major: int) -> None:
    binary = conda.POSTGRES.path("postgres")
    reported = _as_owner([binary, "--version"], Path("/"))
    if not re.search(rf"\) {major}\b", reported):
        raise Refused(f"this cluster needs PostgreSQL {major}, but {binary} is {reported.strip()}")


def initialise(folder: ClusterFolder) -> None:
    """The data directory appears only once it is complete."""
    if folder.data.exists():
        return
    draft = folder.data.with_suffix(".new")
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir(mode=0o700)
    if user := unprivileged_user():
        os.chown(draft, *user)
    _as_owner([conda.POSTGRES.path("initdb"), "-D", data_path(), *INITDB_OPTIONS], draft)
    (draft / "pg_hba.conf").write_text(
        "".join(f"host {database} all {LOOPBACK}/32 scram-sha-256\n" for database in ("all", "replication"))
    )
    # Single-user mode needs no login, and keeps the password out of files and arguments.
    password = sql.Literal(folder.ensure_secret(f"{ADMIN}-password")).as_string()
    single_user: list[str | Path] = [
        conda.POSTGRES.path("postgres"),
        "--single",
        "-D",
        data_path(),
        "--exit_on_error=on",
        "postgres",
    ]
    _as_owner(single_user, draft, f"ALTER ROLE {ADMIN} PASSWORD {password}\n")
    draft.rename(folder.data)


def create_databases(folder: ClusterFolder, port: int) -> None:
    """Safe to repeat."""
    with postgres.connect(login(folder, port, ADMIN), "postgres") as connection:
        ensure_databases(connection, folder.ensure_secret(f"{OWNER}-password"))
        # `doctor` logs in as the owner, and would otherwise see no standby and no other role's transaction.
        let_monitor(connection, OWNER)


def let_monitor(admin: postgres.Connection, role: str) -> None:
    admin.execute(sql.SQL("GRANT pg_monitor TO {}").format(sql.Identifier(role)))


def forget_members(owner: DatabaseLogin) -> None:
    """Call only while no server runs. Old rows would send a new server to dead peers, or a copy to the original."""
    with postgres.connect(owner) as connection:
        connection.execute("DELETE FROM cluster_membership")


def _as_owner(arguments: list[str | Path], cwd: Path, stdin: str = "") -> str:
    user, group = unprivileged_user() or (None, None)
    try:
        done = subprocess.run(
            arguments,
            cwd=cwd,
            env={"LC_ALL": "C", "PATH": os.defpath},
            user=user,
            group=group,
            extra_groups=[] if user else None,
            input=stdin,
            capture_output=True,
            text=True,
        )
    except PermissionError:
        raise Refused(
            f"under root PostgreSQL runs as `nobody`, who cannot run {arguments[0]}; "
            "set TEMPORAL_OPS_CACHE to a folder that every user can enter"
        ) from None
    if done.returncode:
        raise command.CommandFailed(Path(arguments[0]).name, done.returncode, done.stderr.replace(stdin or "\0", ""))
    return done.stdout
