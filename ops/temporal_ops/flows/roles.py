"""The guards and the namespace work of `apply`, as the Ansible roles run them."""

from pathlib import Path
from typing import Any

from temporal_ops.adapters import temporal
from temporal_ops.adapters.backup import catalog
from temporal_ops.adapters.backup.agent import foreign_backups
from temporal_ops.adapters.backup.store import open_store
from temporal_ops.adapters.stored_cluster import read_stored, record_release
from temporal_ops.adapters.waiting import wait_until
from temporal_ops.core import guards
from temporal_ops.core.spec_check import spec_faults
from temporal_ops.core.steps import Step
from temporal_ops.errors import Refused
from temporal_ops.flows.apply import reconcile_server
from temporal_ops.flows.preflight import preflight
from temporal_ops.spec.backup import Backup
from temporal_ops.targets.hosts import variables
from temporal_ops.targets.hosts.briefing import Briefing
from temporal_ops.targets.hosts.fleet import Fleet
from temporal_ops.targets.hosts.machine import read_machine
from temporal_ops.targets.hosts.on_host import Site

# A proxy that has just started needs a moment to find Patroni's leader.
_DATABASE_SECONDS = 20


def prepare(request: dict[str, Any]) -> dict[str, Any]:
    """On the controller, before any host is touched."""
    spec = variables.to_spec(request["variables"], Path(request["folder"]))
    # The command has checked its spec, and in an upgrade it passes on purpose the keys of two versions.
    if not request["fromCommand"]:
        guards.refuse(f"{variables.variable_at(fault.location)}: {fault.message}" for fault in spec_faults(spec))
    machines = [read_machine(description) for description in request["machines"]]
    if left_out := sorted(set(request["members"]) - {machine.name for machine in machines}):
        raise Refused(f"the play leaves out {', '.join(left_out)}; run it on every host, without --limit")
    fleet = Fleet(spec, machines, request["monitors"], request["restoring"])
    return Briefing(fleet).for_roles(check_mode=request["checkMode"])


def check_database(site: Site) -> None:
    """On a server's host, before the schema or any server is touched."""

    def approved() -> bool:
        deployed, config = site.deployed_config, site.dynamic_config
        preflight(site.spec, site.owner, site.service_instances, deployed=deployed, config=config)
        return True

    wait_until(approved, "the database", _DATABASE_SECONDS)
    if site.deployed_config is not None and not read_stored(site.owner).schemas:
        raise Refused(
            f"this cluster has run before, but the database {site.owner.databases.main} is empty; name the one "
            "with its data, or start afresh with `temporal-ops down --delete-data`"
        )


def check_store(settings: Backup, *, new_database: bool) -> None:
    """Beside the database, with the credentials that the agent gets."""
    with open_store(settings, {}) as store:
        if (last := catalog.newest(store)) and new_database:
            raise Refused(foreign_backups(store, last))


async def conclude(site: Site) -> list[Step]:
    """On a frontend's host, once every server is healthy. Returns what was done to the namespaces."""
    record_release(site.owner, site.cluster.version)
    if not site.namespaces:
        return []
    client = await temporal.connect(temporal.connect_options(site.endpoints(site.trusted_frontend)))
    return await reconcile_server(site.spec, client)
