"""The small operations around a cluster: a first spec, rendered input, client settings, stopping."""

from pathlib import Path
from string import Template

import yaml

from temporal_ops import assets, terminal
from temporal_ops.adapters.files import write_tree, write_whole
from temporal_ops.core import steps
from temporal_ops.core.dynamic_config import wanted_config
from temporal_ops.core.endpoints import Endpoints
from temporal_ops.errors import Refused
from temporal_ops.spec.cluster import DEFAULT_VERSION
from temporal_ops.spec.document import Document
from temporal_ops.spec.load import validate
from temporal_ops.spec.model import Spec
from temporal_ops.targets.choose import target_for


def write_starter(path: Path, name: str, port: int) -> None:
    if path.exists():
        raise Refused(f"{path} exists already; name another file with -f")
    validate(Document(path, {"name": name, "target": {"local": {"port": port}}}, None), Spec)
    starter = Template((assets.PACKAGE / "spec" / "starter.yaml").read_text("utf-8"))
    text = starter.substitute(name=yaml.safe_dump(name).splitlines()[0], port=port, version=DEFAULT_VERSION)
    path.parent.mkdir(parents=True, exist_ok=True)
    write_whole(path, text)


def render(spec: Spec, folder: Path) -> list[Path]:
    files = target_for(spec).render(wanted_config(spec))
    write_tree(folder, files)
    return [folder / name for name in files]


def client_environment(spec: Spec) -> dict[str, str]:
    with target_for(spec).connect() as endpoints:
        if not endpoints.lasting:
            raise Refused(
                "this cluster is reached through a tunnel that ends with the command; "
                "run `temporal-ops connect -- COMMAND` instead"
            )
        return client_variables(spec, endpoints)


def client_variables(spec: Spec, endpoints: Endpoints) -> dict[str, str]:
    variables = {"TEMPORAL_ADDRESS": endpoints.address}
    if spec.namespaces:
        variables["TEMPORAL_NAMESPACE"] = spec.namespaces[0].name
    if tls := endpoints.tls:
        variables |= {
            "TEMPORAL_TLS": "true",
            "TEMPORAL_TLS_SERVER_CA_CERT_PATH": str(tls.ca_file),
            "TEMPORAL_TLS_CLIENT_CERT_PATH": str(tls.cert_file),
            "TEMPORAL_TLS_CLIENT_KEY_PATH": str(tls.key_file),
            "TEMPORAL_TLS_SERVER_NAME": tls.server_name,
        }
    return variables


def down(spec: Spec, *, delete_data: bool) -> None:
    target = target_for(spec)
    planned: list[steps.TargetStep] = [steps.Stop(f"Stopping {spec.name}")]
    if delete_data:
        planned.append(steps.DeleteData(f"Deleting the data of {spec.name}"))
    with target.lock():
        for step in planned:
            with terminal.working(step.reason):
                target.perform(step)
