---
# Its user can read the store's keys and nothing else, so the copy has no way to log in to the real cluster.
- name: Give the verifier its user and the store's keys
  ansible.builtin.include_role:
    name: temporal_ops.hosts.temporal
    tasks_from: account
  vars:
    temporal_account:
      name: verifier
      secrets: [store.env]

- name: Write the verifier's settings
  ansible.builtin.copy:
    content: "{{ temporal_backup_copy_environment | temporal_ops.hosts.to_environment }}"
    dest: /etc/temporal/verifier/verifier.env
    mode: "0644"
  vars:
    temporal_backup_copy_environment:
      TEMPORAL_OPS_BACKUP_CONFIG: /etc/temporal/backup.json
      TEMPORAL_OPS_POSTGRES_BIN: "{{ temporal_plan.folders.copyPostgres }}/bin"

- name: Run the verifier on its timer
  ansible.builtin.include_role:
    name: temporal_ops.hosts.temporal
    tasks_from: timer
  vars:
    temporal_service:
      name: verifier
      description: Verification of Temporal's newest backup
      calendar: "{{ temporal_plan.verifyCalendar }}"
      type: oneshot
      command: "{{ temporal_backup_agent }} verify --if-due --scratch /var/cache/temporal-verifier --server {{ temporal_plan.folders.server }}"
      settings:
        EnvironmentFile: /etc/temporal/verifier/*.env
        CacheDirectory: temporal-verifier
        CacheDirectoryMode: "0700"
        # A run that hangs would hold up every later one.
        TimeoutStartSec: 1d
        # Only the agent is told to stop. If its copy died first, it would blame the backup.
        KillMode: mixed
        SuccessExitStatus: 143
        # Low but not idle: a copy that starves fails its checks, and that too blames the backup.
        Nice: 10
        CPUWeight: 10
        IOSchedulingPriority: 7
        IOWeight: 10
        OOMScoreAdjust: 1000
