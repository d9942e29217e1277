"""Whether Temporal and its schema tool can work on a PostgreSQL. Leaves nothing changed."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import psycopg
from psycopg import sql

from temporal_ops.adapters import postgres
from temporal_ops.adapters.stored_cluster import has_table
from temporal_ops.core import defaults
from temporal_ops.core.endpoints import DatabaseLogin
from temporal_ops.core.releases import STORES, Store
from temporal_ops.errors import Unreachable
from temporal_ops.spec.cluster import Cluster, minor_of

_OLDEST_MAJOR = 12
_OWN_TABLE = {"main": "executions", "visibility": "executions_visibility"}
_POOLER_ROUNDS = 4


@dataclass(frozen=True)
class Demand:
    """Instances of any of Temporal's services. Each opens its own two pools."""

    instances: int
    surge: int = 0
    """Those that a rollout runs beside them."""


def database_faults(login: DatabaseLogin, cluster: Cluster, demand: Demand) -> list[str]:
    """Each with its cure. Raises Unreachable while nothing answers, which may pass."""
    faults = list(_unusable_names(login, cluster.version))
    refused = [fault for store in STORES if (fault := _login_fault(login, store))]
    if refused:
        return faults + list(dict.fromkeys(refused))
    if _shares_sessions(login):
        return [
            *faults,
            f"{login.host}:{login.port} is a pooler in transaction or statement mode, which breaks Temporal's prepared "
            "statements and its migrations; name PostgreSQL itself, or a pooler in session mode",
        ]
    for store in STORES:
        with postgres.connect(login, store) as connection:
            faults += _server_faults(connection) or _store_faults(connection, store)
            faults += _budget_faults(connection, store, cluster, demand)
    return list(dict.fromkeys(faults))


def _unusable_names(login: DatabaseLogin, version: str) -> Iterator[str]:
    """The server and its schema tool put these into a URL with too little escaping."""
    if " " in login.password and minor_of(version) < 32:
        yield (
            f"the database password holds a space, with which Temporal {version} cannot log in (1.32 can); "
            "choose a password without one"
        )
    if not re.fullmatch(r"[-\w.~!$&'()*+,;=@]+", login.user, re.ASCII):
        yield f"Temporal cannot log in as {login.user!r}; name the role with ASCII letters, digits and - _ . @"
    for name in (login.databases.main, login.databases.visibility):
        if re.search(r"[/?#%]", name):
            yield f"Temporal cannot open the database {name!r}; name it without / ? # and %"


def _login_fault(login: DatabaseLogin, store: Store) -> str | None:
    try:
        postgres.answers(login, store)
    except Unreachable as error:
        cause, database, user = str(error), _quoted(getattr(login.databases, store)), _quoted(login.user)
        cures = {
            "password authentication failed": "correct the user or the password",
            "permission denied for database": f"as an administrator: GRANT ALL ON DATABASE {database} TO {user};",
            "database .* does not exist": f"as an administrator: CREATE DATABASE {database} OWNER {user};",
            "root certificate file": "correct caFile",
            "does not match host name": "name the host as its certificate does",
            "certificate verify failed": "set caFile to the CA that signed the database's certificate",
            "does not support SSL": "turn TLS on in PostgreSQL, or ask for plaintext with `tls: disable`",
            "no encryption|SSL off": "if it takes only TLS, set `tls: verify-full`; otherwise mend pg_hba.conf",
            "pg_hba.conf": "admit this role and host in pg_hba.conf",
        }
        for pattern, cure in cures.items():
            if re.search(pattern, cause):
                return f"{cause}; {cure}"
        raise
    return None


def _shares_sessions(login: DatabaseLogin) -> bool:
    """Only behind a pooler do two open connections meet the same backend, or one connection meet two."""
    with postgres.connect(login) as first, postgres.connect(login) as second:
        rounds = [
            tuple(each.execute("SELECT pg_backend_pid()", prepare=False).fetchall()[0] for each in (first, second))
            for _ in range(_POOLER_ROUNDS)
        ]
    return len(set(rounds)) > 1 or rounds[0][0] == rounds[0][1]


def _server_faults(connection: postgres.Connection) -> list[str]:
    if (major := connection.info.server_version // 10000) < _OLDEST_MAJOR:
        return [f"this is PostgreSQL {major}, and Temporal needs {_OLDEST_MAJOR} or later; upgrade it"]
    if connection.execute("SHOW transaction_read_only").fetchall() == [("on",)]:
        return ["PostgreSQL is read-only here, as a standby is; name the primary"]
    return []


def _store_faults(connection: postgres.Connection, store: Store) -> Iterator[str]:
    name, user = connection.info.dbname, _quoted(connection.info.user)
    [(schema, may_create)] = connection.execute("SELECT current_schema, has_schema_privilege(current_schema, 'CREATE')")
    if not may_create:
        yield (
            f"{connection.info.user} may not create tables in {name}; as an administrator, in that database: "
            f"GRANT USAGE, CREATE ON SCHEMA {_quoted(schema or 'public')} TO {user};"
        )
        return
    other = next(other for other in STORES if other != store)
    if has_table(connection, _OWN_TABLE[other]) and not has_table(connection, _OWN_TABLE[store]):
        yield f"{name} holds Temporal's {other} store, not its {store} store; correct `databases`"
    elif has_table(connection, _OWN_TABLE[store]):
        yield from _existing_schema_faults(connection, store)
    if store == "visibility" and (cause := _extension_refusal(connection)):
        yield (
            f"{name} needs the extension btree_gin, which {connection.info.user} cannot create ({cause}); "
            "as an administrator, in that database: CREATE EXTENSION btree_gin;"
        )


def _existing_schema_faults(connection: postgres.Connection, store: Store) -> Iterator[str]:
    name = connection.info.dbname
    foreign = connection.execute(
        "SELECT tableowner FROM pg_tables WHERE schemaname = current_schema AND tablename = ANY(%s)"
        " AND NOT pg_has_role(tableowner, 'USAGE')",
        [[_OWN_TABLE[store], "schema_version"]],
    ).fetchone()
    if foreign:
        yield (
            f"the tables in {name} belong to {foreign[0]}, so {connection.info.user} cannot migrate them; "
            f"as an administrator: GRANT {_quoted(foreign[0])} TO {_quoted(connection.info.user)};"
        )
    elif not has_table(connection, "schema_version"):
        yield f"{name} has Temporal's tables but no schema_version, so every migration would run again; restore it"
    elif not connection.execute("SELECT FROM schema_version WHERE db_name = current_database()").rowcount:
        yield (
            f"the schema in {name} was set up under another database name, so every migration would run again; "
            "in that database: UPDATE schema_version SET db_name = current_database();"
        )


def _extension_refusal(connection: postgres.Connection) -> str | None:
    """Managed databases keep lists of their own, so only trying tells."""
    if connection.execute("SELECT FROM pg_extension WHERE extname = 'btree_gin'").rowcount:
        return None
    try:
        with connection.transaction(force_rollback=True):
            connection.execute("CREATE EXTENSION btree_gin")
    except psycopg.DatabaseError as error:
        return error.diag.message_primary or str(error)
    return None


def _budget_faults(connection: postgres.Connection, store: Store, cluster: Cluster, demand: Demand) -> Iterator[str]:
    [(most, reserved, for_role, for_database)] = connection.execute(
        """SELECT current_setting('max_connections')::int,
                  (SELECT sum(setting::int) FROM pg_settings WHERE name LIKE '%reserved_connections'),
                  (SELECT rolconnlimit FROM pg_roles WHERE rolname = session_user AND NOT rolsuper),
                  (SELECT datconnlimit FROM pg_database WHERE datname = current_database())"""
    )
    instances, pools = demand.instances + demand.surge, cluster.pools
    counted = f"({demand.instances} service instances + {demand.surge} in a rollout)"
    both = f"{counted} x ({pools.main} main + {pools.visibility} visibility)"
    needed = defaults.connections_needed(cluster, instances)
    if needed > most:
        yield (
            f"Temporal may open {both} + {defaults.SPARE_CONNECTIONS} for tools and people = {needed} connections, "
            f"but max_connections is {most}; raise it, or lower cluster.pools or the number of instances"
        )
    elif (pooled := needed - defaults.SPARE_CONNECTIONS) > most - reserved:
        yield f"Temporal may open {both} = {pooled} connections, but {reserved} of the {most} are reserved; raise both"
    elif 0 <= (for_role or -1) <= pooled:
        yield f"Temporal may open {both} = {pooled} connections, but its role is limited to {for_role}; raise that"
    if 0 <= for_database <= (own := instances * getattr(pools, store)):
        yield (
            f"Temporal may open {counted} x {getattr(pools, store)} = {own} connections to {connection.info.dbname}, "
            f"but its CONNECTION LIMIT is {for_database}; raise it"
        )


def _quoted(name: str) -> str:
    return sql.Identifier(name).as_string()
