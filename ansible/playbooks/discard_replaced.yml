---
# Deletes the data that restores have set aside.
- name: Check the hosts and the settings
  ansible.builtin.import_playbook: preflight.yml

- name: Delete the replaced data
  hosts: temporal_database
  become: true
  gather_facts: false
  any_errors_fatal: true
  tasks:
    - name: Delete the replaced data
      ansible.builtin.include_role:
        name: temporal_ops.hosts.temporal_backup
        tasks_from: discard
