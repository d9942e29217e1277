---
- name: Require that these backup settings are applied
  ansible.builtin.assert:
    that: ansible_facts.temporal_host.converged.backup | default(none) == temporal_plan.backup.backup
    fail_msg: these backup settings are not applied yet; run `temporal-ops apply` or the site playbook first
    quiet: true
  tags: [guard]

- name: See whether this host's PostgreSQL is a standby
  ansible.builtin.stat:
    path: "{{ temporal_postgres_data }}/standby.signal"
  register: temporal_backup_standby

- name: Take a backup
  ansible.builtin.command:
    argv: "{{ temporal_backup_command + ['backup-agent', 'create'] + temporal_backup_data + temporal_backup_options }}"
  vars:
    temporal_backup_options: "{{ ['--if-due'] if temporal_only_if_due | default(false) else [] }}"
  changed_when: true
  when: not temporal_backup_standby.stat.exists
