---
- name: Write etcd's settings
  ansible.builtin.copy:
    content: "{{ temporal_postgres_etcd | temporal_ops.hosts.to_environment }}"
    dest: /etc/temporal/etcd/etcd.env
    mode: "0644"

- name: Tell a new member of its peers
  ansible.builtin.copy:
    content: "{{ temporal_postgres_etcd_first_start | temporal_ops.hosts.to_environment }}"
    dest: /etc/temporal/etcd/first-start.env
    mode: "0644"
  when: not ansible_facts.temporal_host.hasEtcdData

- name: Have the running etcd admit a new member
  ansible.builtin.command:
    cmd: "{{ temporal_role_command }} join-etcd --timeout {{ temporal_health_timeout }}"
    stdin: "{{ temporal_role_request | to_json }}"
  changed_when: true
  when: temporal_plan.etcdFounded and not ansible_facts.temporal_host.hasEtcdData

- name: Run etcd
  ansible.builtin.include_role:
    name: temporal_ops.hosts.temporal
    tasks_from: service
  vars:
    temporal_service:
      name: etcd
      description: etcd for Temporal's Patroni
      # Ready means that it has joined a quorum.
      type: notify
      command: /usr/bin/etcd
      watches: [/etc/temporal/etcd/etcd.env]
      settings:
        EnvironmentFile: /etc/temporal/etcd/*.env
        StateDirectory: temporal-etcd
        StateDirectoryMode: "0700"
        TimeoutStartSec: "{{ temporal_health_timeout }}"

- name: Write Patroni's password
  ansible.builtin.copy:
    content: "{{ temporal_postgres_patroni_passwords | temporal_ops.hosts.to_environment }}"
    dest: /etc/temporal/postgres/password.env
    mode: "0600"
  no_log: true
  diff: false

- name: Write Patroni's settings
  ansible.builtin.copy:
    content: "{{ temporal_postgres_patroni | combine(temporal_postgres_founder if inventory_hostname == temporal_plan.databases[0] else {}) | to_nice_yaml }}"
    dest: /etc/temporal/postgres/patroni.yaml
    mode: "0644"
    validate: /opt/temporal/toolkit/bin/patroni --validate-config --ignore-listen-port %s

- name: Run Patroni
  ansible.builtin.include_role:
    name: temporal_ops.hosts.temporal
    tasks_from: service
  vars:
    temporal_service:
      name: postgres
      description: PostgreSQL for Temporal, under Patroni
      command: /opt/temporal/toolkit/bin/patroni /etc/temporal/postgres/patroni.yaml
      after: [temporal-etcd.service, temporal-archiver.service]
      settings: "{{ temporal_postgres_unit_settings | combine({'EnvironmentFile': '/etc/temporal/postgres/password.env'}) }}"

- name: Have it take up its settings, and wait until it leads or follows
  ansible.builtin.command:
    cmd: "{{ temporal_role_command }} settle-patroni --timeout {{ temporal_health_timeout }}"
    stdin: "{{ temporal_role_request | combine({'patroni': temporal_postgres_patroni_shared}) | to_json }}"
  register: temporal_postgres_settled
  changed_when: temporal_postgres_settled.stdout != ""
