"""Compares what the hosts hold with what a play would leave, without running one."""

from collections.abc import Iterator
from typing import Any

from temporal_ops.core.observed import Component, Deployment
from temporal_ops.errors import Refused
from temporal_ops.targets.hosts.briefing import Briefing
from temporal_ops.targets.hosts.fleet import Fleet
from temporal_ops.targets.hosts.machine import Machine


def deployment(fleet: Fleet, unreachable: dict[str, str]) -> Deployment:
    if not unreachable and not any(machine.state.identity for machine in fleet.machines):
        # Nothing runs yet, so a refusal can hide nothing that `status` should show.
        Briefing(fleet)
        return Deployment(outdated=("nothing is deployed yet",))
    components = [Component(name, False, f"unreachable: {cause}") for name, cause in unreachable.items()]
    for machine in fleet.machines:
        for name in fleet.units(machine):
            unit = machine.state.units.get(name)
            detail = unit.detail if unit else "not installed"
            components.append(Component(f"{machine.name}/{name}", machine.state.runs(name), detail))
    cluster = fleet.deployed.cluster if fleet.deployed else {}
    outdated = [f"{name} is unreachable" for name in unreachable] or _reasons(fleet)
    if any(config != fleet.deployed_config for config in fleet.dynamic_configs):
        outdated.append("the servers' dynamic configs differ")
    return Deployment(
        version=cluster.get("version"),
        shards=cluster.get("shards"),
        cluster_name=cluster.get("name"),
        dynamic_config=fleet.deployed_config,
        components=tuple(components),
        outdated=tuple(outdated),
    )


def _reasons(fleet: Fleet) -> list[str]:
    try:
        wanted = Briefing(fleet).converged
    except Refused as refusal:
        # Observing must work for `status` and `down`; converging raises this again.
        return [f"it will be refused: {refusal}"]
    return list(dict.fromkeys(reason for each in fleet.machines for reason in _host_reasons(fleet, each, wanted)))


def _host_reasons(fleet: Fleet, machine: Machine, wanted: dict[str, Any]) -> Iterator[str]:
    state = machine.state
    if state.converged is None:
        yield f"{machine.name} is not set up yet"
        return
    changed = list(_changes(state.converged, wanted))
    yield from changed
    if not changed:
        yield from (f"{path} was changed on {machine.name}" for path in state.altered_files)
    if machine.services and not state.dynamic_config:
        yield f"{machine.name} has no dynamic config"
    for name in fleet.units(machine):
        if not state.runs(name):
            yield f"{name} is not running on {machine.name}"
        elif not state.units[name].current:
            yield f"{name} on {machine.name} runs with older settings"
        elif not state.units[name].enabled:
            yield f"{name} would not start when {machine.name} boots"


def _changes(old: Any, new: Any, place: str = "") -> Iterator[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            yield from _changes(old.get(key), new.get(key), f"{place}.{key}" if place else key)
    elif old != new:
        told = place.startswith(("cluster.", "postgres.", "database."))
        yield f"{place}: {old} -> {new}" if told else f"new {place}"
