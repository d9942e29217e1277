---
# The part of `temporal-ops restore` that runs on a stopped cluster's hosts.
- name: Check the hosts and install the programs
  ansible.builtin.import_playbook: install.yml

- name: Restore the data
  hosts: temporal_database
  become: true
  gather_facts: false
  any_errors_fatal: true
  tasks:
    - name: Restore the data
      ansible.builtin.include_role:
        name: temporal_ops.hosts.temporal_backup
        tasks_from: restore
