---
- name: Make Temporal's roles and databases
  ansible.builtin.command:
    cmd: "{{ temporal_role_command }} create-databases"
    stdin: "{{ temporal_role_request | to_json }}"
  register: temporal_postgres_created
  changed_when: temporal_postgres_created.stdout != ""
