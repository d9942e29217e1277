---
- name: Describe the cluster, at the version that it has until the servers have rolled
  ansible.builtin.import_tasks: describe.yml
  vars:
    temporal_backup_version: "{{ temporal_plan.deployedVersion or temporal_plan.cluster.version }}"

- name: Run the WAL archiver
  ansible.builtin.include_role:
    name: temporal_ops.hosts.temporal
    tasks_from: service
  vars:
    temporal_service: "{{ temporal_backup_unit | combine(temporal_backup_archiver) }}"
    temporal_backup_archiver:
      name: archiver
      description: Upload of the WAL of Temporal's PostgreSQL
      command: "{{ temporal_backup_agent }} archive --data {{ temporal_postgres_data }}"
