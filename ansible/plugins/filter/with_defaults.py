"""Completes a dynamic config with defaults."""

from collections.abc import Callable

DOCUMENTATION = """
name: with_defaults
short_description: Add default values to a Temporal dynamic config
description:
  - A default goes last in its key's list, and is left out where the key already has an entry without constraints.
  - Keys match whatever their case, as they do in the server.
author: temporal-ops
positional: defaults
options:
  _input:
    description: Dynamic config in Temporal's own format.
    type: dict
    required: true
  defaults:
    description: The default value of each key.
    type: dict
    required: true
"""


def with_defaults(config: dict, defaults: dict) -> dict:
    merged = {key: list(entries) for key, entries in config.items()}
    spellings = {key.lower(): key for key in merged}
    for key, value in defaults.items():
        entries = merged.setdefault(spellings.get(key.lower(), key), [])
        if all(entry.get("constraints") for entry in entries):
            entries.append({"value": value, "constraints": {}})
    return merged


class FilterModule:
    def filters(self) -> dict[str, Callable]:
        return {"with_defaults": with_defaults}
