"""The roles and databases of a bundled PostgreSQL."""

from psycopg import sql

from temporal_ops.adapters.postgres import Connection
from temporal_ops.spec.database import DatabaseNames

OWNER, ADMIN = "temporal", "postgres"
INITDB_OPTIONS = ("--username", ADMIN, "--auth", "reject", "--encoding", "UTF8", "--locale", "C", "--data-checksums")


def ensure_role(admin: Connection, name: str, password: str) -> None:
    """Only the password's verifier is sent, so no log can show it."""
    if not admin.execute("SELECT FROM pg_roles WHERE rolname = %s", [name]).rowcount:
        admin.execute(sql.SQL("CREATE ROLE {} LOGIN").format(sql.Identifier(name)))
    verifier = admin.pgconn.encrypt_password(password.encode(), name.encode()).decode()
    admin.execute(sql.SQL("ALTER ROLE {} PASSWORD {}").format(sql.Identifier(name), verifier))


def ensure_databases(admin: Connection, owner_password: str) -> None:
    """Temporal gets a role of its own, which is no superuser."""
    ensure_role(admin, OWNER, owner_password)
    names = DatabaseNames()
    for name in (names.main, names.visibility):
        if not admin.execute("SELECT FROM pg_database WHERE datname = %s", [name]).rowcount:
            admin.execute(sql.SQL("CREATE DATABASE {} OWNER {}").format(*map(sql.Identifier, (name, OWNER))))
