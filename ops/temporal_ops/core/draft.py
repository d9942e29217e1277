"""A spec in the making, with whatever could not be carried into it."""

from dataclasses import dataclass, field
from typing import Any, Literal

from pydantic import ValidationError

from temporal_ops.core import releases
from temporal_ops.core.config_constraints import described
from temporal_ops.core.dynamic_config import READ_PARTITIONS, WRITE_PARTITIONS
from temporal_ops.core.observed import NamespaceState, ServerState
from temporal_ops.core.spec_check import spec_faults
from temporal_ops.errors import Refused
from temporal_ops.spec.base import format_duration
from temporal_ops.spec.document import Fault, Location
from temporal_ops.spec.model import Spec

TargetKind = Literal["local", "kubernetes", "hosts"]

# A wrong guess at one of these would describe another cluster.
_ESSENTIAL = {("name",), ("cluster", "version"), ("cluster", "shards"), ("cluster", "name")}


@dataclass(frozen=True)
class LeftOut:
    what: str
    why: str


@dataclass
class Draft:
    name: str
    target: TargetKind
    settings: dict[str, Any]
    """The target's."""
    cluster: dict[str, Any] = field(default_factory=dict)
    namespaces: dict[str, dict[str, Any]] = field(default_factory=dict)
    dynamic_config: dict[str, Any] = field(default_factory=dict)
    database: dict[str, Any] = field(default_factory=dict)
    left_out: list[LeftOut] = field(default_factory=list)

    def leave(self, what: str, why: str) -> None:
        self.left_out.append(LeftOut(what, why))

    def take_server(self, server: ServerState) -> None:
        """What a cluster says of itself beats what its values say, since the server ignores some of those."""
        for key, stored in (("version", server.version), ("shards", server.shards), ("name", server.cluster_name)):
            if self.cluster.get(key, stored) != stored:
                self.leave(f"cluster.{key} {self.cluster[key]}", f"the running cluster has {stored}")
            self.cluster[key] = stored
        for name, state in server.namespaces.items():
            self.namespaces[name] = self._namespace(name, state)

    def finished(self) -> dict[str, Any]:
        """The spec's data, less whatever `check` would refuse."""
        data: dict[str, Any] = {
            "name": self.name,
            "target": {self.target: self.settings},
            "cluster": self.cluster,
            "namespaces": [{"name": name} | settings for name, settings in self.namespaces.items()],
            "dynamicConfig": self.dynamic_config,
            "database": self.database,
        }
        if self.target != "local":
            data["backup"] = "none"
            self.leave("backups", "replace `backup: none` with a destination, unless the database has its own")
        while True:
            if faults := _faults(data):
                self._drop(data, faults[0])
            elif not self._keep_partitions():
                return data

    def _namespace(self, name: str, state: NamespaceState) -> dict[str, Any]:
        queues = [
            {"name": queue} | {key: value for key, value in limits.in_spec_terms().items() if value not in (None, {})}
            for queue, limits in sorted(state.queues.items())
            if limits.in_force
        ]
        if state.archive.enabled:
            store = self.cluster.setdefault("archival", {"destination": state.archive.uri.removesuffix("/history")})
        archive = state.archive.enabled and not state.archive.lies_outside(store["destination"])
        if state.archive.enabled and not archive:
            self.leave(f"archival of namespace {name}", f"it goes on as it is, to {state.archive.uri}")
        if state.replicated:
            self.leave(f"replication of namespace {name}", "clusters that replicate to each other are not supported")
        optional = {"searchAttributes": dict(state.search_attributes), "archive": archive, "queues": queues}
        return {"retention": format_duration(state.retention)} | {key: got for key, got in optional.items() if got}

    def _keep_partitions(self) -> bool:
        """Spell out the release's partition counts, where ours would otherwise apply. Says whether it added any."""
        added = False
        for key in (READ_PARTITIONS, WRITE_PARTITIONS):
            spelling = next((given for given in self.dynamic_config if given.lower() == key.lower()), key)
            entries = self.dynamic_config.setdefault(spelling, [])
            if all(entry.get("constraints") for entry in entries):
                entries.append({"value": releases.release(self.cluster["version"]).settings[key.lower()].default})
                added = True
        return added

    def _drop(self, data: dict[str, Any], fault: Fault) -> None:
        location = tuple(fault.location)
        if location in _ESSENTIAL or (location[:2] == ("target", self.target) and len(location) <= 3):
            raise Refused(f"cannot write a spec: {'.'.join(map(str, location))}: {fault.message}")
        if location[0] == "dynamicConfig" and not fault.message.startswith("unknown field"):
            # Without a part of it, an entry would mean something else.
            location = location[:3]
        *parents, (holder, key) = _walk(data, location)
        self.leave(_named([*parents, (holder, key)]), fault.message)
        del holder[key]
        for parent, name in reversed(parents[1:]):
            if parent[name] == []:
                del parent[name]


def _faults(data: dict[str, Any]) -> list[Fault]:
    try:
        return spec_faults(Spec.model_validate(data), with_defaults=False)
    except ValidationError as invalid:
        return [Fault(error["loc"], error["msg"].removeprefix("Value error, ")) for error in invalid.errors()]


def _walk(data: Any, location: Location) -> list[tuple[Any, Any]]:
    """The container and key of each step towards a location, as far as the data goes."""
    steps = []
    for part in location:
        if not ((isinstance(data, dict) and part in data) or (isinstance(data, list) and isinstance(part, int))):
            break
        steps.append((data, part))
        data = data[part]  # type: ignore[index]
    return steps


def _named(steps: list[tuple[Any, Any]]) -> str:
    """List items go by their name or constraints, since their positions shift as others are dropped."""
    words = []
    for holder, key in steps:
        item = holder[key]
        if isinstance(key, str):
            words.append(f".{key}")
        elif isinstance(item, dict) and isinstance(constraints := item.get("constraints") or {}, dict):
            words.append(f"[{item.get('name') or described(constraints)}]")
        else:
            words.append(f"[{key}]")
    return "".join(words).lstrip(".")
