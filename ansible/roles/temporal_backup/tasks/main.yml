---
- name: Have Patroni's members write one archive
  ansible.builtin.import_tasks: share_archive.yml
  when: temporal_patroni

- name: Run the backup scheduler
  ansible.builtin.include_role:
    name: temporal_ops.hosts.temporal
    tasks_from: service
  vars:
    temporal_service: "{{ temporal_backup_unit | combine(temporal_backup_scheduler) }}"
    temporal_backup_scheduler:
      name: backup
      description: Scheduled backups of Temporal's databases
      command: "{{ temporal_backup_agent }} schedule {{ temporal_backup_data | join(' ') }}"
      calls_temporal: true
      after: [temporal-postgres.service]
