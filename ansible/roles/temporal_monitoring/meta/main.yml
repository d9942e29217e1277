---
galaxy_info:
  author: temporal-ops
  description: Prometheus targets and rules, and Grafana boards.
  license: same as temporal-ops
  min_ansible_version: "2.19"
  platforms:
    - name: Debian
      versions: [bookworm, trixie]
    - name: Ubuntu
      versions: [noble]
