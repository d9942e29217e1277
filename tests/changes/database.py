"""A PostgreSQL that somebody else runs: TLS only, with a CA of its own and an administrator who is not Temporal."""

import os
import shutil
import subprocess
import tempfile
import uuid
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from psycopg import sql

from temporal_ops.adapters import conda, pki, postgres
from temporal_ops.adapters.backup.tether import as_owner, tethered
from temporal_ops.adapters.waiting import wait_until
from temporal_ops.core.endpoints import DatabaseLogin
from temporal_ops.spec.database import DatabaseNames
from temporal_ops.targets.local.service import unprivileged_user
from tests.rigs.box import unavailable
from tests.support.cluster import port_block

AWKWARD_PASSWORD = "'\"#:@/%$\\{{ é"


class ManagedPostgres:
    def __init__(self, folder, port):
        self.folder, self.port = folder, port
        self.admin = DatabaseLogin("127.0.0.1", port, "postgres", "admin", tls="verify-full", ca_file=folder / "ca.pem")

    def administer(self, statement, login=None, store="postgres"):
        with postgres.connect(replace(self.admin, databases=(login or self.admin).databases), store) as connection:
            connection.execute(statement)

    def tenant(self, password="secret"):
        """A role without CREATEDB that owns two empty databases."""
        name = f"t{uuid.uuid4().hex[:8]}"
        self.administer(sql.SQL("CREATE ROLE {} LOGIN PASSWORD {}").format(sql.Identifier(name), password))
        for database in (name, f"{name}_visibility"):
            self.administer(f"CREATE DATABASE {database} OWNER {name}")
        names = DatabaseNames(main=name, visibility=f"{name}_visibility")
        return replace(self.admin, user=name, password=password, databases=names)

    @contextmanager
    def pgbouncer(self, login, mode):
        port = self.port + 1
        (self.folder / "users.txt").write_text(f'"{login.user}" "{login.password}"\n')
        (self.folder / "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={self.port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\npool_mode = {mode}\n"
            "auth_type = scram-sha-256\nauth_file = users.txt\nserver_tls_sslmode = require\n"
        )
        program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
        if not program:
            unavailable("install the Debian package pgbouncer")
        with self.running([program, "pgbouncer.ini"], stop="KILL"):
            pooled = replace(login, port=port, tls="disable", ca_file=None)
            wait_until(lambda: postgres.answers(pooled), "PgBouncer", 120)
            yield pooled

    def running(self, arguments, stop):
        log = self.folder / f"{Path(arguments[0]).name}.log"
        return tethered(arguments, cwd=self.folder, env={"LC_ALL": "C"}, log=log, stop=stop, owner=unprivileged_user())


@contextmanager
def managed_postgres():
    with tempfile.TemporaryDirectory() as name, port_block() as port:
        database = ManagedPostgres(Path(name), port)
        authority = pki.new_authority("database")
        leaf = pki.issue(authority, "database", ["127.0.0.1"])
        files = {
            "ca.pem": authority.certificate,
            "server.crt": leaf.certificate,
            "server.key": leaf.key,
            "password": "admin",
            "hba.conf": "hostssl all all 127.0.0.1/32 scram-sha-256\n",
        }
        for file, content in files.items():
            (database.folder / file).write_text(content)
        (database.folder / "server.key").chmod(0o600)
        if owner := unprivileged_user():
            for path in (database.folder, *database.folder.iterdir()):
                os.chown(path, *owner)
        initdb = [conda.POSTGRES.path("initdb"), "-D", "data", "-U", "postgres", "--pwfile", "password", "-E", "UTF8"]
        subprocess.run([*initdb, "--locale=C", "-N"], cwd=name, check=True, capture_output=True, **as_owner(owner))
        settings = {
            "port": port,
            "listen_addresses": "127.0.0.1",
            "unix_socket_directories": "",
            "hba_file": f"{name}/hba.conf",
            "ssl": "on",
            "ssl_cert_file": f"{name}/server.crt",
            "ssl_key_file": f"{name}/server.key",
            "max_connections": 100,
        }
        options = [f"--{key}={value}" for key, value in settings.items()]
        with database.running([conda.POSTGRES.path("postgres"), "-D", "data", *options], stop="QUIT"):
            wait_until(lambda: postgres.answers(database.admin, "postgres"), "PostgreSQL", 120)
            yield database


def in_spec(login):
    """The spec's `database:` for a login, whose password goes in DB_PASSWORD."""
    external = {"host": login.host, "port": login.port, "user": login.user, "password": {"env": "DB_PASSWORD"}}
    return {"external": external | {"caFile": str(login.ca_file), "databases": login.databases.model_dump()}}
