"""Prometheus, promtool and our exporter, as processes that a test owns."""

import os
import shutil
import subprocess
from contextlib import contextmanager
from functools import partial

import requests
import yaml
from prometheus_client.parser import text_string_to_metric_families

from temporal_ops import assets
from temporal_ops.adapters import command, go
from temporal_ops.adapters.cache import cached
from temporal_ops.monitoring import RULES_FILE
from temporal_ops.targets.local import monitoring
from tests.support.cluster import COMMAND

RULES = assets.bundle() / RULES_FILE
# TEST_PROMETHEUS=3 builds Prometheus 3 from source, and leaves the alerts' waiting times as they ship.
THOROUGH = os.environ.get("TEST_PROMETHEUS") == "3"


def prometheus_3():
    packages = {f"github.com/prometheus/prometheus/cmd/{name}": name for name in ("prometheus", "promtool")}
    build = partial(go.install, packages=packages, version="v0.316.0", module_hash=None, tags="remove_all_sd")
    return cached("prometheus-3.16.0", "Building Prometheus 3", build)


def promtool():
    """conda-forge's Prometheus has none. Debian's package is only unpacked, since installing it starts a service."""

    def unpack(folder):
        command.run(["apt-get", "download", "prometheus"], cwd=folder)
        command.run(["dpkg-deb", "--extract", *folder.glob("*.deb"), folder])

    if THOROUGH:
        return prometheus_3() / "promtool"
    return shutil.which("promtool") or cached("promtool", "Fetching promtool", unpack) / "usr/bin/promtool"


@contextmanager
def running(log, *argv, env=None):
    with log.open("ab") as output:
        process = subprocess.Popen(
            list(map(str, argv)), cwd=log.parent, env={**os.environ, **(env or {})}, stdout=output, stderr=output
        )
    try:
        yield process
    finally:
        process.terminate()
        try:
            process.wait(60)
        finally:
            process.kill()


class Scrape:
    def __init__(self, text):
        self.samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]

    def find(self, metric, **labels):
        return [each for each in self.samples if each.name == str(metric) and labels.items() <= each.labels.items()]

    def total(self, metric, **labels):
        """None when there is no such sample."""
        found = self.find(metric, **labels)
        return sum(sample.value for sample in found) if found else None

    def by(self, label, metric, **labels):
        return {sample.labels[label]: sample.value for sample in self.find(metric, **labels)}

    def __repr__(self):
        return "\n".join(
            f"{each.name}{each.labels} {each.value}" for each in self.samples if "_database_" not in each.name
        )


def scrape(port):
    return Scrape(requests.get(f"http://127.0.0.1:{port}/metrics", timeout=60).text)


@contextmanager
def exporter(folder, port, *arguments, env=None):
    """Yields a function that scrapes it."""
    log = folder / f"exporter-{port}.log"
    with running(log, COMMAND, "exporter", "--listen", f"127.0.0.1:{port}", "--interval=1s", *arguments, env=env):
        yield partial(scrape, port)
    assert "Traceback" not in log.read_text()


class Prometheus:
    def __init__(self, port):
        self.url = f"http://127.0.0.1:{port}/api/v1"

    def get(self, path, **parameters):
        response = requests.get(f"{self.url}/{path}", params=parameters, timeout=60)
        if response.status_code == 503:
            raise ConnectionError("Prometheus is still starting")
        assert response.ok, response.text
        return response.json()["data"]

    def values(self, expression):
        return [float(each["value"][1]) for each in self.get("query", query=expression)["result"]]

    def firing(self, name):
        alerts = self.get("alerts")["alerts"]
        return [each for each in alerts if each["labels"]["alertname"] == name and each["state"] == "firing"]


@contextmanager
def prometheus(folder, port, jobs):
    """Scrapes every two seconds, with the rules that we ship."""
    rules = yaml.safe_load(RULES.read_text())
    if not THOROUGH:
        for group in rules["groups"]:
            for rule in group["rules"]:
                rule["for"] = "2s"
    (folder / "rules.yaml").write_text(yaml.safe_dump(rules))
    (folder / "prometheus.yml").write_text(monitoring.scrape_config("test", jobs, "2s"))
    binary = prometheus_3() / "prometheus" if THOROUGH else monitoring.PROGRAM.path("prometheus")
    with running(folder / "prometheus.log", binary, f"--web.listen-address=127.0.0.1:{port}"):
        yield Prometheus(port)
