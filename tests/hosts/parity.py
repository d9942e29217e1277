"""The settings that a server ends up with on each target, as the real binary reads them."""

import copy
import json
import shlex
from pathlib import Path

import yaml

from temporal_ops import assets
from temporal_ops.adapters import command, server
from temporal_ops.core import defaults
from tests.kubernetes import charts
from tests.support.cluster import cli

# Where things are must differ between targets; how the server behaves must not.
PLACEMENT = {
    *("bindOnIP", "broadcastAddress", "connectAddr", "listenAddress", "rpcAddress"),
    *("grpcPort", "httpPort", "membershipPort"),
    *("filepath", "certFile", "keyFile", "caFile", "clientCaFiles", "rootCaFiles", "serverName"),
}


def on_host(host, scratch):
    folder = "/etc/temporal/server"
    environment = dict(entry.split("=", 1) for entry in shlex.split(host.shell(f"cat {folder}/server.env")))
    template, dynamic_config = (host.shell(f"cat {folder}/{name}") for name in ("server.yaml", "dynamic-config.yaml"))
    return _effective(environment, template, dynamic_config, scratch)


def on_kubernetes(document, scratch):
    target = {"kubernetes": {"context": "unused", "namespace": "temporal", "images": charts.REQUIRED["images"]}}
    values = yaml.safe_load((_rendered(document, target, scratch / "kubernetes") / "values.yaml").read_text())
    objects = charts.objects("temporal", values)
    maps = [each.get("data", {}) for name, each in objects.items() if name.startswith("ConfigMap/")]
    data = {name: text for each in maps for name, text in each.items()}
    history = objects["Deployment/shop-history"]
    container = history["spec"]["template"]["spec"]["containers"][0]
    environment = {entry["name"]: entry.get("value", "") for entry in container["env"]}
    return _effective(environment, data["server.yaml"], data["config.yaml"], scratch)


def on_local(document, scratch):
    out = _rendered(document, {"local": {}}, scratch / "local")
    environment = json.loads((out / "services/server-1.json").read_text())["env"]
    template, dynamic_config = ((out / "config" / name).read_text() for name in ("server-1.yaml", "dynamic.yaml"))
    return _effective(environment, template, dynamic_config, scratch)


def without_tls(settings):
    """A local cluster is plaintext on loopback."""
    settings = copy.deepcopy(settings)
    del settings["static"]["global"]["tls"]
    settings["dynamic"].pop("system.enableRingpopTLS", None)
    return settings


def with_whole_numbers(settings):
    """Helm writes 2.0 as 2, which the server takes as a float. It would ignore the reverse, which must show."""

    def number(text):
        return int(float(text)) if float(text).is_integer() else float(text)

    dynamic = {key: json.dumps(json.loads(value, parse_float=number)) for key, value in settings["dynamic"].items()}
    return {**settings, "dynamic": dynamic}


def _rendered(document, target, folder):
    folder.mkdir()
    (folder / "cluster.yaml").write_text(yaml.safe_dump({**document, "target": target}, allow_unicode=True))
    cli("render", "--out", "out", cwd=folder)
    return folder / "out"


def _effective(environment, template, dynamic_config, scratch):
    assert template.strip() == assets.SERVER_TEMPLATE.read_text().strip()
    Path(scratch, "server.yaml").write_text(template)
    binary = server.server_folder(json.loads(environment["TEMPORAL_OPS_CLUSTER"])["version"]) / server.SERVER
    printed = command.run([binary, "--config", ".", "--env", "server", "render-config"], env=environment, cwd=scratch)
    static = _behaviour(yaml.safe_load(printed))
    for store in static["persistence"]["datastores"].values():
        # How a bundled database is reached is each target's own affair.
        del store["sql"]["tls"], store["sql"]["password"]
    return {
        "static": static,
        # As JSON, so that 2 and 2.0 differ.
        "dynamic": {
            key: json.dumps([{"constraints": {}, **entry} for entry in entries], sort_keys=True)
            for key, entries in yaml.safe_load(dynamic_config).items()
        },
        "environment": {name: environment[name] for name in defaults.SERVER_ENVIRONMENT},
    }


def _behaviour(settings):
    if not isinstance(settings, dict):
        return settings
    return {key: _behaviour(value) for key, value in settings.items() if key not in PLACEMENT}
