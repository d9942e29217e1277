---
- name: Install HAProxy
  ansible.builtin.include_role:
    name: temporal_ops.hosts.temporal
    tasks_from: daemon_package
  vars:
    temporal_package: {name: haproxy, program: /usr/sbin/haproxy}

- name: Give the proxy its user
  ansible.builtin.include_role:
    name: temporal_ops.hosts.temporal
    tasks_from: account
  vars:
    temporal_account:
      name: proxy
      secrets: []

- name: Write the proxy's settings
  ansible.builtin.template:
    src: haproxy.cfg.j2
    dest: /etc/temporal/proxy/haproxy.cfg
    mode: "0644"
    validate: /usr/sbin/haproxy -c -f %s

- name: Run the proxy
  ansible.builtin.include_role:
    name: temporal_ops.hosts.temporal
    tasks_from: service
  vars:
    temporal_service:
      name: proxy
      description: Route to the leader of Temporal's PostgreSQL
      command: /usr/sbin/haproxy -db -f /etc/temporal/proxy/haproxy.cfg
      watches: [/etc/temporal/proxy/haproxy.cfg]
