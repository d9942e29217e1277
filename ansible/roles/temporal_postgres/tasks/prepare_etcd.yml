---
- name: Install etcd
  ansible.builtin.include_role:
    name: temporal_ops.hosts.temporal
    tasks_from: daemon_package
  vars:
    temporal_package: {name: etcd-server, program: /usr/bin/etcd}

- name: Give etcd its user and certificate
  ansible.builtin.include_role:
    name: temporal_ops.hosts.temporal
    tasks_from: account
  vars:
    temporal_account:
      name: etcd
      secrets: [database.pem]
