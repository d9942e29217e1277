---
- name: Give the backup agent its secrets
  ansible.builtin.include_role:
    name: temporal_ops.hosts.temporal
    tasks_from: account
  vars:
    temporal_account:
      name: backup
      user: "{{ temporal_backup_user }}"
      secrets: [store.env, caller.pem, "{{ temporal_backup_password }}"]

- name: Write the backup agent's settings
  ansible.builtin.copy:
    content: "{{ temporal_caller_environment | combine(temporal_backup_environment, temporal_backup_dumper) | temporal_ops.hosts.to_environment }}"
    dest: /etc/temporal/backup/agent.env
    mode: "0644"
  vars:
    temporal_caller:
      folder: /etc/temporal/backup
      address: "{{ temporal_plan.callerAddress }}"
      database: "{{ temporal_backup_database }}"
      password: "{{ temporal_backup_password }}"

# Only new settings are tried, because a store that is down must not keep a cluster from starting.
- name: Try the store
  ansible.builtin.command:
    argv: "{{ temporal_backup_command + ['role', 'check-store'] + (['--new-database'] if temporal_plan.newDatabase else []) }}"
    stdin: "{{ temporal_plan.backup.backup | to_json }}"
  when: temporal_plan.newDatabase or ansible_facts.temporal_host.converged.backup | default(none) != temporal_plan.backup.backup
  changed_when: false
  tags: [guard]
