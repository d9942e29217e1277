"""Writes environment files."""

import shlex
from collections.abc import Callable

DOCUMENTATION = """
name: to_environment
short_description: Turn a mapping into an environment file
description: The values are quoted so that systemd and sh both read them back unchanged.
author: temporal-ops
options:
  _input:
    description: The value of each variable.
    type: dict
    required: true
"""


def to_environment(variables: dict) -> str:
    return "".join(f"{name}={shlex.quote(str(value))}\n" for name, value in variables.items())


class FilterModule:
    def filters(self) -> dict[str, Callable]:
        return {"to_environment": to_environment}
