---
# Installs programs, users and secrets. No server and no database is started or restarted.
- name: Check the hosts and the settings
  ansible.builtin.import_playbook: preflight.yml

- name: Install the programs
  hosts: temporal_servers:temporal_database
  become: true
  gather_facts: false
  any_errors_fatal: true
  tasks:
    - name: Install the toolkit and the programs
      ansible.builtin.include_role:
        name: temporal_ops.hosts.temporal_toolkit

    - name: Prepare for PostgreSQL
      ansible.builtin.include_role:
        name: temporal_ops.hosts.temporal_postgres
        tasks_from: prepare
      when: inventory_hostname in temporal_plan.databases

    - name: Prepare for the server
      ansible.builtin.include_role:
        name: temporal_ops.hosts.temporal_server
        tasks_from: prepare
      when: inventory_hostname in temporal_plan.servers

    - name: Prepare for backups
      ansible.builtin.include_role:
        name: temporal_ops.hosts.temporal_backup
        tasks_from: prepare
      when: "'temporal-backup' in temporal_plan.hosts[inventory_hostname].units"

    - name: Archive the WAL
      ansible.builtin.include_role:
        name: temporal_ops.hosts.temporal_backup
        tasks_from: archiver
      when: "'temporal-archiver' in temporal_plan.hosts[inventory_hostname].units"
