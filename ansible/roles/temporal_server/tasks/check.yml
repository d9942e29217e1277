---
- name: Check the change against the database
  ansible.builtin.command:
    cmd: "{{ temporal_role_command }} check-database"
    stdin: "{{ temporal_server_whole_request | to_json }}"
  # It only reads, so check mode runs it wherever it can work.
  check_mode: "{{ ansible_check_mode and 'temporal_server_up' not in group_names }}"
  changed_when: false
  tags: [guard]
