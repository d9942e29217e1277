"""Connections to PostgreSQL."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal

import psycopg

from temporal_ops.core.endpoints import DatabaseLogin
from temporal_ops.errors import Unreachable

Connection = psycopg.Connection[tuple[Any, ...]]


@contextmanager
def connect(login: DatabaseLogin, store: Literal["main", "visibility", "postgres"] = "main") -> Iterator[Connection]:
    """An autocommit connection to one of Temporal's databases, or to the maintenance database."""
    database = {"main": login.databases.main, "visibility": login.databases.visibility}.get(store, store)
    try:
        connection = psycopg.connect(
            host=login.host,
            port=login.port,
            user=login.user,
            password=login.password,
            dbname=database,
            sslmode=login.tls,
            sslrootcert=str(login.ca_file or "system") if login.tls == "verify-full" else None,
            connect_timeout=10,
            application_name="temporal-ops",
            autocommit=True,
        )
    except psycopg.OperationalError as error:
        cause = str(error).splitlines()[0].rpartition("failed: ")[2]
        raise Unreachable(f"cannot connect to PostgreSQL at {login.host}:{login.port}: {cause}") from None
    with connection:
        yield connection


def answers(login: DatabaseLogin, store: Literal["main", "visibility", "postgres"] = "main") -> bool:
    """True, or `Unreachable` with the cause."""
    with connect(login, store) as connection:
        return connection.execute("SELECT true").fetchone() is not None
