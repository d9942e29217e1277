---
galaxy_info:
  author: temporal-ops
  description: WAL archiving, scheduled backups and restore.
  license: same as temporal-ops
  min_ansible_version: "2.19"
  platforms:
    - name: Debian
      versions: [bookworm, trixie]
    - name: Ubuntu
      versions: [noble]
dependencies:
  - role: temporal_ops.hosts.temporal
