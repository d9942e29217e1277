---
# Deletes a stopped cluster's bundled database and settings. Needs -e temporal_confirm_delete=NAME.
- name: Read the inventory
  ansible.builtin.import_playbook: inventory_check.yml

- name: Delete the cluster's data
  hosts: temporal_servers:temporal_database
  become: true
  gather_facts: false
  any_errors_fatal: true
  tasks:
    - name: Delete the data
      ansible.builtin.include_role:
        name: temporal_ops.hosts.temporal
        tasks_from: delete_data
