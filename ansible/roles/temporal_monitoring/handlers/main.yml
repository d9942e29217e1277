---
# The try- verbs leave a stopped service stopped, which the systemd module cannot do.
- name: Reload Prometheus # noqa: command-instead-of-module
  ansible.builtin.command: systemctl try-reload-or-restart prometheus.service
  changed_when: true

- name: Restart Grafana # noqa: command-instead-of-module
  ansible.builtin.command: systemctl try-restart grafana-server.service
  changed_when: true
