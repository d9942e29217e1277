---
galaxy_info:
  author: temporal-ops
  description: Temporal's Web UI.
  license: same as temporal-ops
  min_ansible_version: "2.19"
  platforms:
    - name: Debian
      versions: [bookworm, trixie]
    - name: Ubuntu
      versions: [noble]
dependencies:
  - role: temporal_ops.hosts.temporal
