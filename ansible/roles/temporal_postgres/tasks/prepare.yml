---
- name: Look for PostgreSQL
  ansible.builtin.stat:
    path: "{{ temporal_postgres_bin }}/postgres"
    get_checksum: false
  register: temporal_postgres_program

- name: Install PostgreSQL from its project's repository
  ansible.builtin.include_tasks: apt.yml
  when: temporal_plan.postgres.source == 'apt' and not temporal_postgres_program.stat.exists and not ansible_check_mode

- name: Give PostgreSQL its user and secrets
  ansible.builtin.include_role:
    name: temporal_ops.hosts.temporal
    tasks_from: account
  vars:
    temporal_account:
      name: postgres
      secrets: [database.pem, postgres.password]

- name: Prepare etcd
  ansible.builtin.include_tasks: prepare_etcd.yml
  when: temporal_patroni
