---
# Changes nothing. The temporal-ops command reads the reports.
- name: Read the inventory
  ansible.builtin.import_playbook: inventory_check.yml

- name: Report the groups
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Report the groups
      ansible.builtin.debug:
        msg:
          members: "{{ (groups.temporal_servers + groups.temporal_database | default([])) | unique }}"
          monitors: "{{ groups.temporal_monitoring | default([]) }}"
      tags: [report]

- name: Look at the hosts
  hosts: temporal_servers:temporal_database
  become: true
  gather_facts: false
  ignore_unreachable: true
  tasks:
    - name: Look at the host
      ansible.builtin.import_role:
        name: temporal_ops.hosts.temporal
        tasks_from: observe

    - name: Report the host
      ansible.builtin.debug:
        msg: "{{ temporal_machine }}"
      tags: [report]
