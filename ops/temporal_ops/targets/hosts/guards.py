"""Layouts and changes that are refused before any host is touched."""

import ipaddress
import platform
from collections import Counter
from collections.abc import Iterator

from temporal_ops.core.releases import numbers_of
from temporal_ops.spec.hosts import HostPostgres
from temporal_ops.targets.hosts.fleet import Fleet
from temporal_ops.targets.hosts.machine import DATABASE_GROUP, SERVER_UNIT, SERVICES, go_architecture
from temporal_ops.targets.hosts.secrets import ClusterSecrets

_OLDEST_PYTHON = (3, 11)
_QUORUM_HOSTS = 3


def refusals(fleet: Fleet, secrets: ClusterSecrets) -> list[str]:
    """A layout's faults come alone, because the later checks presume a sound one."""
    return [*_platforms(fleet), *_addresses(fleet), *_services(fleet), *_database_layout(fleet)] or [
        *foreign_hosts(fleet, secrets),
        *(() if fleet.restoring else _missing_data(fleet)),
        *_database_members(fleet),
        *_changes_that_cannot_roll(fleet),
    ]


def foreign_hosts(fleet: Fleet, secrets: ClusterSecrets) -> Iterator[str]:
    yield from other_clusters(fleet)
    claimed = {machine.name: machine.state.identity for machine in fleet.machines if machine.state.identity}
    if strangers := [name for name, identity in claimed.items() if not secrets.recognises(identity)]:
        yield (
            f"{secrets.folder} does not hold the CAs and passwords that {', '.join(strangers)} got; "
            "copy that folder from where the cluster was made, or name it in the hosts setting `secrets`"
        )


def other_clusters(fleet: Fleet) -> Iterator[str]:
    for machine in fleet.machines:
        if (identity := machine.state.identity) and identity["name"] != fleet.spec.name:
            yield f"{machine.name} belongs to the cluster {identity['name']}; a host serves one cluster"


def _platforms(fleet: Fleet) -> Iterator[str]:
    controller = (platform.system().lower(), go_architecture(platform.machine()))
    for machine in fleet.machines:
        state = machine.state
        if state.system not in ("debian", "ubuntu") or numbers_of(state.python)[:2] < _OLDEST_PYTHON:
            yield (
                f"{machine.name} runs {state.system} {state.codename} with Python {state.python}; "
                "use Debian 12, Ubuntu 24.04 or later"
            )
        sent = {
            "the server": machine.services and fleet.settings.server.source != "release",
            "the backup programs": "temporal-backup" in fleet.units(machine) or machine is fleet.verifier,
            "PostgreSQL": machine.holds_database and fleet.settings.postgres.source == "controller",
        }
        for program, from_controller in sent.items():
            if from_controller and controller != ("linux", machine.architecture):
                yield (
                    f"{machine.name} is linux/{machine.architecture} and cannot run {program} from this "
                    f"{'/'.join(controller)} controller; use a controller like it"
                )


def _addresses(fleet: Fleet) -> Iterator[str]:
    for machine in fleet.machines:
        if machine.address not in machine.state.addresses:
            fault = f"has no address {machine.address}" if machine.address else "has no default route"
            yield f"{machine.name} {fault}; set its temporal_address to one of {', '.join(machine.state.addresses)}"
        elif len(fleet.machines) > 1 and ipaddress.ip_address(machine.address).is_loopback:
            yield f"no peer can reach {machine.name} at {machine.address}; set its temporal_address"
    for address, count in Counter(machine.address for machine in fleet.machines).items():
        if address and count > 1:
            yield f"{count} hosts of the inventory have the address {address}; list each machine once"


def _services(fleet: Fleet) -> Iterator[str]:
    cluster = fleet.spec.cluster
    for service in SERVICES:
        if not any(service in machine.services for machine in fleet.machines):
            yield f"no host runs the {service} service; add it to some host's temporal_services"
    if len(chosen := [machine.name for machine in fleet.machines if machine.chosen_verifier]) > 1:
        yield f"{' and '.join(chosen)} have temporal_verifier; set it on one host"
    elif chosen and not fleet.verifier:
        yield f"{chosen[0]} has temporal_verifier, which does nothing without backup.verifySchedule; set that too"
    if cluster.jwt and cluster.ui:
        yield "the UI on hosts has no sign-in, so cluster.jwt would refuse its every call; set cluster.ui to false"
    if cluster.jwt and cluster.transport != "mtls":
        yield "cluster.jwt needs `transport: mtls`, or anyone can call the internal frontend as an administrator"
    if cluster.archival and cluster.archival.is_folder and len(fleet.servers) > 1:
        yield "cluster.archival names a folder, so each server would see only its own part; use an s3:// destination"


def _database_layout(fleet: Fleet) -> Iterator[str]:
    count = len(fleet.databases)
    if fleet.spec.database.external:
        if count:
            yield f"the database is external, so the group {DATABASE_GROUP} must be empty"
        if fleet.settings.postgres != HostPostgres():
            yield "the database is external, so the hosts setting `postgres` would do nothing; remove it"
    elif fleet.patroni and count < _QUORUM_HOSTS:
        yield f"Patroni needs {_QUORUM_HOSTS} hosts in {DATABASE_GROUP} to outlive one, and there are {count}"
    elif not fleet.patroni and count != 1:
        yield (
            f"the group {DATABASE_GROUP} has {count} hosts; give it one, or {_QUORUM_HOSTS} with "
            "`postgres.failover: patroni`, or name an external database"
        )


def _missing_data(fleet: Fleet) -> Iterator[str]:
    holders = [machine for machine in fleet.databases if machine.state.has_database]
    if fleet.databases and fleet.deployed and not holders:
        yield (
            f"this cluster has run before, but no host in {DATABASE_GROUP} has its data; list the host that does, "
            "restore a backup, or start afresh with `temporal-ops down --delete-data`"
        )
    elif fleet.patroni and not fleet.etcd_founded and holders not in ([], fleet.databases[:1]):
        yield f"etcd has no data, so the first host of {DATABASE_GROUP} must be the only one with a database"


def _database_members(fleet: Fleet) -> Iterator[str]:
    records = [each.state.converged for each in fleet.databases if each.state.has_database and each.state.converged]
    if not records:
        return
    if records[0]["postgres"]["failover"] != fleet.settings.postgres.failover:
        yield "postgres.failover cannot change in place; set it back, or restore a backup onto new hosts"
    elif fleet.etcd_founded:
        before = {host["address"] for host in records[0]["inventory"].values() if "temporal-etcd" in host["units"]}
        joining = [machine.name for machine in fleet.databases if not machine.state.has_etcd_data]
        leaving = before - {machine.address for machine in fleet.databases}
        if len(joining) > 1:
            yield f"{' and '.join(joining)} would join etcd together and could cost it its quorum; add one at a time"
        elif len(leaving) > len(joining):
            yield f"{', '.join(sorted(leaving))} can leave {DATABASE_GROUP} only as an empty host takes its place"


def _changes_that_cannot_roll(fleet: Fleet) -> Iterator[str]:
    external = fleet.spec.database.external
    bundled_host = "127.0.0.1" if fleet.patroni else next((machine.address for machine in fleet.databases), None)
    wanted = (external.host, external.databases.main) if external else (bundled_host, "temporal")
    for machine in fleet.servers:
        if machine.state.server and machine.state.runs(SERVER_UNIT):
            database = machine.state.server.wiring["database"]
            cure = "stop the cluster first, with `temporal-ops down` or the stop playbook"
            if machine.state.server.cluster["transport"] != fleet.spec.cluster.transport:
                yield f"{machine.name} runs with another cluster.transport, and a mixed ring cannot talk; {cure}"
            if (database["host"], database["databases"]["main"]) != wanted:
                yield f"{machine.name} runs on another database, and a roll would write to both at once; {cure}"
