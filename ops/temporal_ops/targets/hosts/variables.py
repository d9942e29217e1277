"""A spec as the roles' variables, and back."""

import re
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from temporal_ops.core.dynamic_config import DynamicConfig
from temporal_ops.errors import Refused
from temporal_ops.spec.backup import NO_BACKUPS
from temporal_ops.spec.hosts import HostsSettings
from temporal_ops.spec.model import Spec

# The key in a spec that each variable stands for.
SPEC_KEYS = {
    "temporal_name": "name",
    "temporal_cluster": "cluster",
    "temporal_database": "database",
    "temporal_backup": "backup",
    "temporal_namespaces": "namespaces",
    "temporal_dynamic_config": "dynamicConfig",
}
# Only `render` can turn these into the right keys for a version, and only `apply` can change them in a safe order.
QUEUE_SHORTHAND = {"partitions", "fairness"}


def settings_of(spec: Spec) -> HostsSettings:
    assert spec.target.hosts, "the spec names another target"
    return spec.target.hosts


def to_variables(spec: Spec, dynamic_config: DynamicConfig) -> dict[str, Any]:
    """`dynamic_config` is complete, so the roles are told to add nothing to it."""
    shorthand = {"namespaces": {"__all__": {"queues": {"__all__": QUEUE_SHORTHAND}}}}
    document = {"backup": NO_BACKUPS} | spec.model_dump(mode="json", exclude_none=True, exclude=shorthand)
    return {name: document[key] for name, key in SPEC_KEYS.items()} | {
        "temporal_hosts": settings_of(spec).model_dump(mode="json", exclude_none=True, exclude={"inventory"}),
        "temporal_dynamic_config": dynamic_config,
        "temporal_add_defaults": False,
    }


def to_document(variables: dict[str, Any], inventory_folder: Path) -> dict[str, Any]:
    """The spec that a play's variables amount to. Relative paths in it start at the inventory."""
    hosts = {**variables["temporal_hosts"], "inventory": str(inventory_folder)}
    return {key: variables[name] for name, key in SPEC_KEYS.items()} | {"target": {"hosts": hosts}}


def to_spec(variables: dict[str, Any], inventory_folder: Path) -> Spec:
    try:
        spec = Spec.model_validate(to_document(variables, inventory_folder), context={"folder": inventory_folder})
    except ValidationError as invalid:
        raise Refused("\n".join(f"{variable_at(fault['loc'])}: {fault['msg']}" for fault in invalid.errors())) from None
    for namespace in spec.namespaces:
        for queue in namespace.queues:
            if given := sorted(QUEUE_SHORTHAND & queue.model_fields_set):
                raise Refused(
                    f"temporal_namespaces: the roles do not carry out `{given[0]}` of the queue {queue.name}; "
                    "write a spec and use the variables from `temporal-ops render`"
                )
    return spec


def variable_at(location: Any) -> str:
    """A place in a spec, as the user of the roles knows it."""
    place = ".".join(map(str, location))
    for name, key in {**SPEC_KEYS, "temporal_hosts": "target.hosts"}.items():
        place = re.sub(rf"^{key}\b", name, place)
    return place


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        # ansible-lint wants lists indented under their key.
        super().increase_indent(flow, indentless=False)


def _text(dumper: _Dumper, text: str) -> yaml.Node:
    # Ansible would evaluate these as Jinja. The tag makes it take them as they are.
    if "{" in text or text.startswith("#jinja2:"):
        return dumper.represent_scalar("!unsafe", text, style='"')
    return dumper.represent_str(text)


_Dumper.add_representer(str, _text)


def to_ansible_yaml(variables: dict[str, Any]) -> str:
    return yaml.dump(variables, Dumper=_Dumper, sort_keys=False, allow_unicode=True, explicit_start=True, width=100)
