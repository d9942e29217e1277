"""Logical dumps, for a database whose files we cannot reach."""

import os
import re
import shutil
import ssl
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from psycopg import sql

from temporal_ops.adapters import conda, postgres
from temporal_ops.adapters.backup import census
from temporal_ops.adapters.backup.store import CHUNK_BYTES, HashingReader, Store
from temporal_ops.adapters.backup.tether import run_tethered
from temporal_ops.core.backup.records import Manifest, StoredFile
from temporal_ops.core.endpoints import DatabaseLogin
from temporal_ops.core.releases import STORES
from temporal_ops.core.releases import Store as Database
from temporal_ops.errors import Refused
from temporal_ops.spec.database import POSTGRES_MAJOR

ARCHIVE = "logical"
_REPLACED = "temporal_ops_replaced_"
# Newer patch releases keep this on columns. A pg_dump from before them writes it out, and no load accepts it.
_SERVERS_OWN_OPTION = re.compile(rb"^ALTER .* SET \(pg_attver='?\d+'?\);$", re.MULTILINE)
_JOBS = str(min(8, max(2, os.cpu_count() or 1)))


@dataclass(frozen=True)
class Dump:
    files: list[StoredFile]
    rows: dict[str, int]
    instant: datetime
    gap: float


def source_of(login: DatabaseLogin) -> str:
    return f"{login.host}:{login.port}/{login.databases.main}"


def dump(store: Store, login: DatabaseLogin, backup_id: str) -> Dump:
    """Both snapshots are taken before either dump starts, so they lie milliseconds apart.

    Visibility's comes first. It can then only be behind, and the main database still holds the tasks that catch it up.
    """
    major = census.postgres_major(login)
    program = programs(major).path("pg_dump")
    options = ["--format=directory", f"--jobs={_JOBS}", "--no-sync", f"--exclude-schema={_REPLACED}*"]
    options.append("--compress=zstd" if major >= 16 else "--compress=1")
    with (
        tempfile.TemporaryDirectory(prefix="temporal-ops-dump-") as scratch,
        postgres.connect(login) as main,
        postgres.connect(login, "visibility") as visibility,
    ):
        began = time.monotonic()
        snapshots: dict[Database, str] = {"visibility": _export_snapshot(visibility), "main": _export_snapshot(main)}
        gap, instant = time.monotonic() - began, datetime.now(UTC)
        files = []
        for database, snapshot in snapshots.items():
            folder = Path(scratch) / database
            arguments = [str(program), *options, f"--snapshot={snapshot}", f"--file={folder}"]
            run_tethered(arguments, cwd=Path(scratch), env=_libpq(login, database))
            files += [_upload(store, f"{ARCHIVE}/dumps/{backup_id}/{database}/{f.name}", f) for f in folder.iterdir()]
        return Dump(files, census.count_rows(main, visibility), instant, gap)


@contextmanager
def downloaded(store: Store, backup: Manifest, within: Path | None = None) -> Iterator[Path]:
    """A folder with the whole dump, checked."""
    with tempfile.TemporaryDirectory(prefix="temporal-ops-dump-", dir=within) as scratch:
        for file in backup.files:
            path = Path(scratch, *file.key.split("/")[-2:])
            path.parent.mkdir(exist_ok=True)
            with store.checked(file) as source, path.open("wb") as copy:
                shutil.copyfileobj(source, copy, CHUNK_BYTES)
        yield Path(scratch)


def load(folder: Path, backup: Manifest, owner: DatabaseLogin) -> None:
    """Into databases that hold no Temporal tables, whatever their names."""
    tools, tables = programs(census.postgres_major(owner)), folder / "tables.sql"
    for database in STORES:
        environment = _libpq(owner, database) | {"PGOPTIONS": "-c default_transaction_read_only=off"}
        run = partial(run_tethered, cwd=folder, env=environment)
        restore = [str(tools.path("pg_restore")), "--exit-on-error", "--no-owner", "--no-acl", "--no-comments"]
        run([*restore, "--section=pre-data", f"--file={tables}", database])
        tables.write_bytes(_SERVERS_OWN_OPTION.sub(b"", tables.read_bytes()))
        run([tools.path("psql"), "--no-psqlrc", "--quiet", "--set=ON_ERROR_STOP=1", f"--file={tables}"])
        run([*restore, "--section=data", "--section=post-data", f"--jobs={_JOBS}", "--dbname=", database])
        with _writing(owner, database) as connection:
            # The server looks its schema's version up by the database's name.
            connection.execute("UPDATE schema_version SET db_name = current_database()")
            if database == "main":
                connection.execute("DELETE FROM cluster_membership")


def check_loadable(backup: Manifest, owner: DatabaseLogin) -> None:
    if (major := census.postgres_major(owner)) < backup.postgres_major:
        raise Refused(f"backup {backup.id} is of PostgreSQL {backup.postgres_major}, and cannot go back to {major}")


def replace(folder: Path, backup: Manifest, owner: DatabaseLogin) -> None:
    """The present tables move to a schema of their own.

    Until the load is whole the databases stay read-only, so that no server or schema tool can work on half of it.
    """
    aside = sql.Identifier(f"{_REPLACED}{datetime.now(UTC):%Y%m%d_%H%M%S}")
    for database in STORES:
        with _writing(owner, database) as connection, connection.transaction():
            _alter_database(connection, "SET default_transaction_read_only = on")
            connection.execute(sql.SQL("CREATE SCHEMA {}").format(aside))
            for kind, name in connection.execute(_OWN_OBJECTS).fetchall():
                connection.execute(sql.SQL("ALTER {} {} SET SCHEMA {}").format(sql.SQL(kind), sql.SQL(name), aside))
    load(folder, backup, owner)
    for database in STORES:
        with _writing(owner, database) as connection:
            _alter_database(connection, "RESET default_transaction_read_only")


def discard_replaced(owner: DatabaseLogin) -> None:
    for database in STORES:
        with postgres.connect(owner, database) as connection:
            found = connection.execute("SELECT nspname FROM pg_namespace WHERE starts_with(nspname, %s)", [_REPLACED])
            for (schema,) in found.fetchall():
                connection.execute(sql.SQL("DROP SCHEMA {} CASCADE").format(sql.Identifier(schema)))


# An extension's objects stay: the restored indexes use them too. PostgreSQL quotes these names itself.
# A sequence moves with its table, unless a load was killed before it had tied the two together.
_OWN_OBJECTS = """
SELECT kind, name FROM (
    SELECT 'TABLE' AS kind, oid, oid::regclass::text AS name, relnamespace AS home FROM pg_class WHERE relkind = 'r'
    UNION ALL SELECT 'SEQUENCE', oid, oid::regclass::text, relnamespace FROM pg_class
        WHERE relkind = 'S' AND NOT EXISTS (SELECT FROM pg_depend WHERE objid = oid AND deptype IN ('a', 'i'))
    UNION ALL SELECT 'FUNCTION', oid, oid::regprocedure::text, pronamespace FROM pg_proc
) AS objects
WHERE home = (SELECT oid FROM pg_namespace WHERE nspname = current_schema())
    AND NOT EXISTS (SELECT FROM pg_depend WHERE objid = objects.oid AND deptype = 'e')
"""


def programs(major: int) -> conda.CondaProgram:
    """A newer pg_restore sends settings that an older server rejects."""
    return conda.POSTGRES if major == POSTGRES_MAJOR else conda.CondaProgram(f"pg-{major}", (f"postgresql {major}.*",))


def _libpq(login: DatabaseLogin, database: Database) -> dict[str, str]:
    # Before 16, libpq takes `system` for a file's name.
    authorities = login.ca_file or ssl.get_default_verify_paths().cafile or "system"
    return {
        "PGHOST": login.host,
        "PGPORT": str(login.port),
        "PGUSER": login.user,
        "PGPASSWORD": login.password,
        "PGDATABASE": getattr(login.databases, database),
        "PGSSLMODE": login.tls,
        "PGSSLROOTCERT": str(authorities) if login.tls == "verify-full" else "",
    }


def _export_snapshot(connection: postgres.Connection) -> str:
    connection.execute("SET idle_in_transaction_session_timeout = 0")
    connection.execute("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
    return str(connection.execute("SELECT pg_export_snapshot()").fetchall()[0][0])


def _upload(store: Store, key: str, path: Path) -> StoredFile:
    with path.open("rb") as content:
        file = HashingReader(content).finish(key)
    with path.open("rb") as content:
        store.write(key, content)
    return file


@contextmanager
def _writing(owner: DatabaseLogin, database: Database) -> Iterator[postgres.Connection]:
    with postgres.connect(owner, database) as connection:
        connection.execute("SET default_transaction_read_only = off")
        yield connection


def _alter_database(connection: postgres.Connection, change: str) -> None:
    connection.execute(sql.SQL("ALTER DATABASE {} {}").format(sql.Identifier(connection.info.dbname), sql.SQL(change)))
