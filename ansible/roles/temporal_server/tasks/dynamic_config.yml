---
- name: Check the change, from one host
  ansible.builtin.import_tasks: check.yml
  when: inventory_hostname == temporal_plan.servers[0]

- name: Write the dynamic config
  ansible.builtin.import_tasks: write_dynamic_config.yml

- name: Wait until a running server has read it
  ansible.builtin.command: "{{ temporal_role_command }} wait-for-reload"
  changed_when: false
  when: "'temporal_server_up' in group_names"
