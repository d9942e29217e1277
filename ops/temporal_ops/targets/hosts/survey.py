"""Reads an inventory's hosts. That takes a play, so the many connections of one command share the last reading."""

import time
from dataclasses import dataclass, field
from pathlib import Path

from temporal_ops.errors import Unreachable
from temporal_ops.targets.hosts import playbook
from temporal_ops.targets.hosts.machine import Machine, read_machine

# A long command must notice that the frontend it was calling has gone.
_FRESH_SECONDS = 60


@dataclass(frozen=True)
class Survey:
    machines: list[Machine]
    """Those that answered, in the inventory's order."""
    monitors: list[str]
    unreachable: dict[str, str]
    """Why, by host."""
    taken: float = field(default_factory=time.monotonic)


_surveys: dict[Path, Survey] = {}


def recent(inventory: Path, cluster: str) -> Survey:
    if inventory not in _surveys or time.monotonic() - _surveys[inventory].taken > _FRESH_SECONDS:
        _surveys[inventory] = _take(inventory, cluster)
    return _surveys[inventory]


def forget() -> None:
    _surveys.clear()


def _take(inventory: Path, cluster: str) -> Survey:
    outcome = playbook.run("observe", inventory, {"temporal_name": cluster}, quiet=True)
    groups, *hosts = outcome.reports
    answered = {host["name"]: host for host in hosts if host["name"] not in outcome.unreachable}
    if not answered:
        raise Unreachable("\n".join(f"cannot reach {name}: {why}" for name, why in outcome.unreachable.items()))
    machines = [read_machine(answered[name]) for name in groups["members"] if name in answered]
    return Survey(machines, groups["monitors"], outcome.unreachable)
