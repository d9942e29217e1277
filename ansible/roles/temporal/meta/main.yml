---
galaxy_info:
  author: temporal-ops
  description: The variables, checks and tasks that the other roles share.
  license: same as temporal-ops
  min_ansible_version: "2.19"
  platforms:
    - name: Debian
      versions: [bookworm, trixie]
    - name: Ubuntu
      versions: [noble]
