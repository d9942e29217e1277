---
# Stops every service, also across reboots, and keeps the data.
- name: Read the inventory
  ansible.builtin.import_playbook: inventory_check.yml

- name: Stop the cluster
  hosts: temporal_servers:temporal_database
  become: true
  gather_facts: false
  any_errors_fatal: true
  tasks:
    - name: Stop the services
      ansible.builtin.include_role:
        name: temporal_ops.hosts.temporal
        tasks_from: stop
