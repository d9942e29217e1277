---
- name: Wait until the server is healthy and has read its dynamic config
  ansible.builtin.command:
    cmd: "{{ temporal_role_command }} wait-for-server --timeout {{ temporal_health_timeout }}"
    stdin: "{{ temporal_role_request | to_json }}"
  changed_when: false
