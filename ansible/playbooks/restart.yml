---
# Restarts the servers one at a time, and stops at the first that does not come back.
- name: Check the hosts and the settings
  ansible.builtin.import_playbook: preflight.yml

- name: Start the stopped servers
  hosts: temporal_servers:&temporal_server_down
  become: true
  gather_facts: false
  any_errors_fatal: true
  tasks:
    - name: Start the server
      ansible.builtin.include_role:
        name: temporal_ops.hosts.temporal_server
        tasks_from: restart

- name: Restart the server
  hosts: temporal_servers:&temporal_server_up
  serial: 1
  become: true
  gather_facts: false
  any_errors_fatal: true
  tasks:
    - name: Restart the server
      ansible.builtin.include_role:
        name: temporal_ops.hosts.temporal_server
        tasks_from: restart
