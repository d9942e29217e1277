"""Reads and replaces the dynamic config of running servers."""

import hashlib
import json
import time

import yaml

from temporal_ops.adapters.files import to_yaml
from temporal_ops.adapters.kube import Object, is_leaving, name_of
from temporal_ops.core.dynamic_config import DynamicConfig
from temporal_ops.errors import OpsError
from temporal_ops.targets.kubernetes import waiting
from temporal_ops.targets.kubernetes.site import Site

_KEY = "config.yaml"
_RECORDED = "backup.json"
_MOUNTED = f"/etc/temporal-ops/dynamic/{_KEY}"
# The server's poll interval, and time to parse the file.
_RELOAD_SECONDS = 5 + 2


def config_map(site: Site) -> str:
    return f"{site.name}-dynamic-config"


def parse(text: str) -> DynamicConfig:
    try:
        config = yaml.load(text, yaml.CSafeLoader) or {}
        return {key: [{"constraints": {}, **entry} for entry in entries] for key, entries in config.items()}
    except (yaml.YAMLError, TypeError, AttributeError):
        raise OpsError(
            "the dynamic config's ConfigMap was edited and is no longer valid; mend it, or delete it and apply again"
        ) from None


def read(site: Site) -> DynamicConfig | None:
    found = site.kube.get("ConfigMap", config_map(site))
    return found and parse(found.get("data", {}).get(_KEY, ""))


def replace(site: Site, config: DynamicConfig) -> None:
    site.kube.patch("ConfigMap", config_map(site), {"data": {_KEY: to_yaml(config)}})
    _record_for_backups(site, config)
    wait_until_loaded(site)


def _record_for_backups(site: Site, config: DynamicConfig) -> None:
    name = f"{site.name}-config"
    if recorded := (site.kube.get("ConfigMap", name) or {}).get("data", {}).get(_RECORDED):
        agent = json.loads(recorded) | {"dynamicConfig": config}
        site.kube.patch("ConfigMap", name, {"data": {_RECORDED: json.dumps(agent)}})


def wait_until_loaded(site: Site) -> None:
    """No API tells what a server has loaded, so this waits for each pod's file and then for one poll."""
    found = site.kube.get("ConfigMap", config_map(site))
    assert found, "only a deployed cluster has its dynamic config replaced"
    digest = hashlib.sha256(found["data"][_KEY].encode()).hexdigest()
    nudged: set[str] = set()
    current: set[str] = set()

    def all_have_it(pods: list[Object]) -> bool:
        behind = {name_of(pod) for pod in pods if _runs(pod)} - current
        for name in behind - nudged:
            # The kubelet refreshes a pod's volumes about once a minute, and at once when the pod changes.
            site.kube.patch("Pod", name, {"metadata": {"annotations": {"temporal-ops/dynamic-config": digest}}})
            nudged.add(name)
        for name in behind:
            if site.kube.execute(name, "server", ["sha256sum", _MOUNTED]).startswith(digest):
                current.add(name)
        return behind <= current

    waiting.until(site.kube, "the dynamic config to reach every pod", {"temporal-ops/server": site.name}, all_have_it)
    if current:
        time.sleep(_RELOAD_SECONDS)


def _runs(pod: Object) -> bool:
    states = [each["state"] for each in pod["status"].get("containerStatuses", []) if each["name"] == "server"]
    return any("running" in state for state in states) and not is_leaving(pod)
