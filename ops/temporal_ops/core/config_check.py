"""Finds whatever a release would ignore or refuse in a dynamic config."""

from collections.abc import Iterator
from typing import Any

from temporal_ops.core import releases
from temporal_ops.core.config_constraints import constraint_faults, normalised
from temporal_ops.core.config_rules import broken_rules
from temporal_ops.core.config_values import value_faults
from temporal_ops.core.dynamic_config import DynamicConfig, identity_of, merged
from temporal_ops.spec.document import Fault, Location
from temporal_ops.spec.load import nearest

_ENTRY_KEYS = {"value", "constraints"}


def config_faults(config: Any, version: str, beside: DynamicConfig | None = None) -> list[Fault]:
    """Every fault of a config as its user wrote it. Rules across keys also see the entries `beside` it."""
    if not isinstance(config, dict):
        return [Fault((), "expected `key: [{value: ...}]` pairs here")]
    settings = releases.release(version).settings
    faults: list[Fault] = []
    sound: DynamicConfig = {}
    spellings: dict[str, str] = {}
    for key, entries in config.items():
        if (first := spellings.setdefault(key.lower(), key)) != key:
            faults.append(Fault((key,), f"the server ignores case, so this repeats {first}; merge the two lists"))
        elif (setting := settings.get(key.lower())) is None:
            if not maybe_backported(key, version):
                faults.append(Fault((key,), _explain_unknown(key, version)))
        elif not isinstance(entries, list):
            faults.append(Fault((key,), "expected a list of entries here: write [{value: ...}]"))
        else:
            found = list(_entry_faults(key, entries, setting))
            faults += found
            faulty = {fault.location[1] for fault in found}
            sound[key] = [entry for index, entry in enumerate(entries) if index not in faulty]
    for broken in broken_rules(merged(sound, beside or {}), version):
        # A default of ours that the user's choice leaves unused is no fault of theirs.
        if any(key.lower() in spellings for key in broken.keys):
            faults.append(Fault(_blame(config, sound, broken.keys, broken.constraints), broken.message))
    return faults


def maybe_backported(key: str, version: str) -> bool:
    """Whether a patch without data of its own could read a key that only the next known release is known to."""
    if releases.release(version).version == version:
        return False
    later = [known for known in releases.known_versions() if releases.numbers_of(known) > releases.numbers_of(version)]
    return (
        bool(later) and key.lower() in releases.release(later[0]).settings.keys() - releases.release(version).settings
    )


def _entry_faults(key: str, entries: list[Any], setting: releases.Setting) -> Iterator[Fault]:
    first_with: dict[str, int] = {}
    for index, entry in enumerate(entries):
        if malformed := list(_shape_faults(entry, (key, index))):
            yield from malformed
            continue
        constraints = entry.get("constraints") or {}
        yield from value_faults(entry.get("value"), setting.shape, (key, index, "value"))
        yield from constraint_faults(constraints, setting, (key, index, "constraints"))
        if (first := first_with.setdefault(identity_of(constraints), index)) != index:
            yield Fault((key, index), f"entry [{first}] has the same constraints and always wins; keep one")


def _shape_faults(entry: Any, at: Location) -> Iterator[Fault]:
    if not isinstance(entry, dict):
        yield Fault(at, "expected {value: ...} here")
        return
    for name in entry.keys() - _ENTRY_KEYS:
        guess = nearest(name, _ENTRY_KEYS)
        yield Fault((*at, name), f"unknown key; {f'did you mean {guess}?' if guess else 'put it under constraints'}")
    constraints = entry.get("constraints") or {}
    if not isinstance(constraints, dict) or any(isinstance(value, dict | list) for value in constraints.values()):
        yield Fault((*at, "constraints"), "expected `name: value` pairs here, with one entry for each value")


def _explain_unknown(key: str, version: str) -> str:
    guess = nearest(key, (setting.key for setting in releases.release(version).settings.values()))
    history = releases.versions_with(key)
    if not history:
        return f"Temporal {version} has no such key and would ignore it; " + (
            f"did you mean {guess}?" if guess else "remove it"
        )
    if later := [known for known in history if releases.numbers_of(known) > releases.numbers_of(version)]:
        return f"Temporal {version} would ignore this key, which came with {_boundary(later[0])}; upgrade, or remove it"
    known = releases.known_versions()
    gone = known[known.index(history[-1]) + 1]
    renamed = [name for name in releases.removed_keys(gone, history[-1]) if _last_word(name) == _last_word(key)]
    cure = f"its successor may be {' or '.join(renamed)}" if renamed else "remove it"
    return f"Temporal {version} would ignore this key, which was removed in {_boundary(gone)}; {cure}"


def _last_word(key: str) -> str:
    return key.lower().rpartition(".")[2]


def _boundary(version: str) -> str:
    """A change first seen in a minor's first known patch is put down to the minor."""
    minor = version.rpartition(".")[0]
    first = next(known for known in releases.known_versions() if known.startswith(f"{minor}."))
    return minor if version == first else version


def _blame(
    config: DynamicConfig, sound: DynamicConfig, keys: tuple[str, ...], constraints: dict[str, Any]
) -> tuple[str | int, ...]:
    """Of the user's entries that take part in a broken rule, the most specific."""
    involved = [
        (len(own), (key, index))
        for wanted in keys
        for key in sound
        if key.lower() == wanted.lower()
        for index, entry in enumerate(config[key])
        if entry in sound[key] and (own := normalised(entry.get("constraints") or {})).items() <= constraints.items()
    ]
    return max(involved, key=lambda pair: pair[0])[1] if involved else ()
