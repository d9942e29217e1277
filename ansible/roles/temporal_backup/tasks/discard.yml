---
- name: Delete the data that restores have set aside
  ansible.builtin.command:
    argv: "{{ temporal_backup_command + ['backup-agent', 'discard'] + temporal_backup_data }}"
  changed_when: true
