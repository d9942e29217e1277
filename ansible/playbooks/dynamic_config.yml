---
# Changes the dynamic config alone. Nothing restarts.
- name: Check the hosts and the settings
  ansible.builtin.import_playbook: preflight.yml

- name: Change the dynamic config
  hosts: temporal_servers
  become: true
  gather_facts: false
  any_errors_fatal: true
  tasks:
    - name: Change the dynamic config
      ansible.builtin.include_role:
        name: temporal_ops.hosts.temporal_server
        tasks_from: dynamic_config

- name: Note it for the backups
  hosts: temporal_servers:temporal_database
  become: true
  gather_facts: false
  any_errors_fatal: true
  tasks:
    - name: Describe the cluster for its backups
      ansible.builtin.include_role:
        name: temporal_ops.hosts.temporal_backup
        tasks_from: describe
      when: temporal_plan.backup is not none
