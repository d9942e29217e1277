"""Runs on a host: sets up the bundled PostgreSQL."""

from contextlib import suppress
from typing import Literal

from temporal_ops import assets
from temporal_ops.adapters import postgres, roles, visibility_indexes
from temporal_ops.adapters.waiting import wait_until
from temporal_ops.core.endpoints import DatabaseLogin
from temporal_ops.errors import Unreachable
from temporal_ops.targets.hosts.on_host import Site, password

# After a crash, PostgreSQL replays up to a checkpoint's worth of WAL before it answers.
_START_SECONDS = 900
_MONITOR = "temporal_monitor"
_NAMES = "SELECT 'role ' || rolname FROM pg_roles UNION SELECT 'database ' || datname FROM pg_database"


def create_databases(site: Site) -> list[str]:
    """Returns the roles and databases that it made."""
    wait_until(lambda: _leader(site), "a PostgreSQL that takes writes", _START_SECONDS)
    with postgres.connect(site.superuser(_leader(site)), "postgres") as connection:
        before = connection.execute(_NAMES).fetchall()
        roles.ensure_databases(connection, site.owner.password)
        roles.ensure_role(connection, _MONITOR, password("monitor"))
        connection.execute(f"GRANT pg_monitor TO {_MONITOR}, {roles.OWNER}")
        return [f"made {row[0]}" for row in connection.execute(_NAMES) if row not in before]


def takes_writes(login: DatabaseLogin, store: Literal["main", "postgres"] = "main") -> bool:
    """False for a standby."""
    with postgres.connect(login, store) as connection:
        return bool(connection.execute("SELECT WHERE NOT pg_is_in_recovery()").rowcount)


def finish_schema(site: Site) -> None:
    """What we add to Temporal's own schema."""
    visibility_indexes.converge(site.owner, site.cluster.visibility_indexes)
    if site.database_addresses:
        with postgres.connect(site.owner) as connection:
            connection.execute((assets.PACKAGE / "shared" / "monitor_role.sql").read_bytes())


def reload(site: Site) -> list[str]:
    """Have this host's PostgreSQL read its files again. Returns the changed settings that need a restart."""
    login = site.superuser(site.wiring.bind_on)
    wait_until(lambda: postgres.answers(login, "postgres"), "PostgreSQL to answer", _START_SECONDS)
    with postgres.connect(login, "postgres") as connection:
        connection.execute("SELECT pg_reload_conf()")
        # Reading this view tries the files out, and marks whatever cannot take effect while it runs.
        refused = connection.execute("SELECT coalesce(name, error) FROM pg_file_settings WHERE error IS NOT NULL")
        return [name for (name,) in refused]


def _leader(site: Site) -> str:
    for address in site.database_addresses:
        with suppress(Unreachable):
            if takes_writes(site.superuser(address), "postgres"):
                return address
    raise Unreachable("none of the database hosts leads")
