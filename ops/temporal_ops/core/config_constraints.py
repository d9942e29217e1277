"""Whether the server can ever match a dynamic-config entry's constraints."""

from collections.abc import Iterator, Mapping
from typing import Any

from temporal_ops.core.config_values import shown
from temporal_ops.core.releases import Setting
from temporal_ops.spec.document import Fault, Location
from temporal_ops.spec.load import nearest

# For each scope, the sets that the server looks for. It takes an entry only if its constraints equal one of them.
_SETS: dict[str, tuple[tuple[str, ...], ...]] = {
    "Global": (),
    "Namespace": (("namespace",),),
    "NamespaceID": (("namespaceID",),),
    "TaskQueue": (
        ("namespace", "taskQueueName", "taskType"),
        ("namespace", "taskQueueName"),
        ("taskQueueName",),
        ("namespace",),
    ),
    "ShardID": (("shardID",),),
    "TaskType": (("historyTaskType",),),
    "Destination": (("namespace", "destination"), ("destination",), ("namespace",)),
    "ChasmTaskType": (("chasmTaskType",),),
}
_NAMES = {name.lower(): name for sets in _SETS.values() for names in sets for name in names}
_QUEUE_TYPES = ("Workflow", "Activity", "Nexus")
_QUEUE_TYPE_SPELLINGS: dict[str | int, str] = {
    spelling: name
    for number, name in enumerate(_QUEUE_TYPES, 1)
    for spelling in (name, number, f"TASK_QUEUE_TYPE_{name.upper()}")
}


def normalised(constraints: Mapping[str, Any]) -> dict[str, Any]:
    """One spelling for each name and queue type, so that sets that are equal to the server compare equal."""
    named = {_NAMES.get(name.lower(), name): value for name, value in constraints.items()}
    if "taskType" in named:
        named["taskType"] = _QUEUE_TYPE_SPELLINGS.get(named["taskType"], named["taskType"])
    return dict(sorted(named.items()))


def described(constraints: Mapping[str, Any]) -> str:
    return ", ".join(f"{name} {value}" for name, value in normalised(constraints).items()) or "the whole cluster"


def constraint_faults(constraints: Mapping[str, Any], setting: Setting, at: Location) -> Iterator[Fault]:
    sets = _SETS[setting.scope]
    allowed = dict.fromkeys(name for names in sets for name in names)
    faults = []
    for given, value in constraints.items():
        name = _NAMES.get(given.lower())
        if name is None:
            guess = nearest(given, allowed or _NAMES.values())
            problem = f"unknown constraint; {f'did you mean {guess}?' if guess else _choices(setting)}"
        elif name not in allowed:
            problem = f"this entry can never match: {_choices(setting)}"
        else:
            problem = _value_problem(name, value, setting)
        if problem:
            faults.append(Fault((*at, given), problem))
    yield from faults
    if constraints and not faults and set(normalised(constraints)) not in map(set, sets):
        yield Fault(at, f"this entry can never match: {_choices(setting)}")


def _choices(setting: Setting) -> str:
    if sets := _SETS[setting.scope]:
        return f"{setting.key} is looked up only by {'; or '.join(' + '.join(names) for names in sets)}"
    return f"{setting.key} has one value for the whole cluster, so remove the constraints"


def _value_problem(name: str, value: Any, setting: Setting) -> str:
    if name == "taskType":
        known = type(value) is not bool and value in _QUEUE_TYPE_SPELLINGS
        return "" if known else f"expected one of {', '.join(_QUEUE_TYPES)}, not {shown(value)}"
    if name == "shardID":
        return "" if type(value) is int and value >= 1 else f"expected a shard's number, from 1, not {shown(value)}"
    if name == "historyTaskType":
        return _history_task_problem(value, setting)
    if not isinstance(value, str):
        return f"expected text, not {shown(value)}; put it in quotes"
    return "" if value else "an empty constraint is no constraint, so the entry would apply everywhere; remove it"


def _history_task_problem(value: Any, setting: Setting) -> str:
    long_names = [
        "TASK_TYPE" + "".join(f"_{c}" if c.isupper() else c.upper() for c in name) for name in setting.task_types
    ]
    if value in setting.task_types or value in long_names or (type(value) is int and value >= 1):
        return ""
    guess = nearest(str(value), setting.task_types)
    cure = f"did you mean {guess}?" if guess else f"the types are {', '.join(setting.task_types)}"
    return f"unknown history task type; {cure}"
