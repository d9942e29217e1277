"""The difference between two dynamic configs, and the restart that some of it needs."""

from dataclasses import dataclass
from typing import Any

from temporal_ops.core import releases
from temporal_ops.core.config_constraints import described, normalised
from temporal_ops.core.config_values import shown
from temporal_ops.core.dynamic_config import DynamicConfig, entries_of, merged
from temporal_ops.core.stranding import is_twin

# Read only at start, or when a shard or queue is loaded, though the releases do not say so.
_ALSO_AT_START = (
    "frontend.keepalive",
    "history.shardioconcurrency",
    "matching.prioritylevels",
    "system.enableringpoptls",
)

# An entry for a namespace that does not exist. It is deployed with a change that needs a restart and removed after
# the restart, so that an apply that is killed in between leaves something for the next one to see.
_RESTART_OWED: DynamicConfig = {
    "frontend.namespaceRPS": [{"value": 1, "constraints": {"namespace": "temporal-ops-restart-owed"}}]
}


@dataclass(frozen=True)
class Change:
    key: str
    constraints: dict[str, Any]
    old: str
    new: str
    restart: bool

    def __str__(self) -> str:
        place = f" for {described(self.constraints)}" if self.constraints else ""
        return f"{self.key}{place}: {self.old} -> {self.new}{' (needs a restart)' if self.restart else ''}"


def changes(old: DynamicConfig, new: DynamicConfig, version: str) -> list[Change]:
    """The entries that differ, less the toolkit's own bookkeeping."""
    before, after, bookkeeping = entries_of(old), entries_of(new), entries_of(_RESTART_OWED)
    settings = releases.release(version).settings
    found = []
    for identity, (key, entry) in (before | after).items():
        constraints = normalised(entry.get("constraints") or {})
        if identity in bookkeeping or is_twin(constraints.get("namespace")):
            continue
        setting = settings.get(key.lower())
        unset = (
            "unset" if constraints or not setting or setting.default is None else f"default {shown(setting.default)}"
        )
        was, becomes = (
            shown(side[identity][1].get("value")) if identity in side else unset for side in (before, after)
        )
        if was != becomes:
            restart = bool(setting and (setting.restart or key.lower().startswith(_ALSO_AT_START)))
            found.append(Change(key, constraints, was, becomes, restart))
    return found


def same(one: DynamicConfig, other: DynamicConfig) -> bool:
    """To the server, to which neither order nor spelling matters."""
    first, second = ({at: entry.get("value") for at, (_, entry) in entries_of(each).items()} for each in (one, other))
    return first == second


def owes_restart(deployed: DynamicConfig) -> bool:
    return entries_of(_RESTART_OWED).keys() <= entries_of(deployed).keys()


def with_restart_owed(config: DynamicConfig) -> DynamicConfig:
    return merged(config, _RESTART_OWED)
