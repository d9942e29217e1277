---
# Takes a backup now.
- name: Check the hosts and the settings
  ansible.builtin.import_playbook: preflight.yml

- name: Take a backup
  hosts: temporal_servers:temporal_database
  become: true
  gather_facts: false
  any_errors_fatal: true
  tasks:
    - name: Take a backup
      ansible.builtin.include_role:
        name: temporal_ops.hosts.temporal_backup
        tasks_from: take
      when: "'temporal-backup' in temporal_plan.hosts[inventory_hostname].units"
