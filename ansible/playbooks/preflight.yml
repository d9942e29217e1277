---
# Changes no host. Refuses what is unsafe, and gives the later plays their plan.
- name: Read the inventory
  ansible.builtin.import_playbook: inventory_check.yml

- name: Check the hosts and the settings
  hosts: temporal_servers:temporal_database
  become: true
  gather_facts: false
  any_errors_fatal: true
  roles:
    - temporal_ops.hosts.temporal
