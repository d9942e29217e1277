"""Debian's Prometheus on a host of the rig, set up as docs/hosts.md says. The role gives it targets and rules."""

import json

CONFIG = """
global: {scrape_interval: 5s, evaluation_interval: 5s}
rule_files: [rules/*.yml]
scrape_configs:
  - job_name: files
    file_sd_configs: [{files: [file_sd/*.yml]}]
"""


def install(host):
    host.shell("apt-get update && apt-get install -y --no-install-recommends prometheus")
    host.shell("cat >/etc/prometheus/prometheus.yml && systemctl restart prometheus", stdin=CONFIG)


def ask(cluster, name, path):
    return json.loads(cluster.fetch(name, f"http://127.0.0.1:9090/api/v1/{path}"))["data"]
