---
- name: Note the running version in the database, and bring the namespaces in step
  ansible.builtin.command:
    cmd: "{{ temporal_role_command }} conclude"
    stdin: "{{ temporal_server_whole_request | to_json }}"
  register: temporal_server_namespace_steps
  changed_when: temporal_server_namespace_steps.stdout != ""
