---
# Changes the dynamic config alone. Nothing restarts.
- name: Read the inventory
  ansible.builtin.import_playbook: inventory_check.yml

- name: Check the hosts and the settings
  hosts: temporal_servers:temporal_database
  become: true
  gather_facts: false
  any_errors_fatal: true
  roles:
    - temporal_ops.hosts.temporal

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
