---
temporal_backup_bundled: "{{ not temporal_plan.externalDatabase }}"
# The agent reads PostgreSQL's files, so it runs as their owner.
temporal_backup_user: "{{ 'postgres' if temporal_backup_bundled else 'backup' }}"
temporal_backup_password: "{{ 'postgres.password' if temporal_backup_bundled else 'temporal.password' }}"
temporal_backup_data: "{{ ['--data', temporal_postgres_data] if temporal_backup_bundled else [] }}"
temporal_backup_agent: /opt/temporal/toolkit/bin/temporal-ops backup-agent

# The agent as its own user, with the settings of its units, followed by any arguments.
temporal_backup_command:
  - sh
  - -c
  - 'set -a && cd / && for file in /etc/temporal/backup/*.env; do . "$file"; done && exec runuser -u "$0" -- "$@"'
  - "temporal-{{ temporal_backup_user }}"
  - /opt/temporal/toolkit/bin/temporal-ops

temporal_backup_database: >-
  {{ temporal_wiring.database | combine({'host': temporal_me.address, 'port': 5432, 'user': 'postgres'} if temporal_backup_bundled else {}) }}
temporal_backup_environment:
  TEMPORAL_OPS_BACKUP_CONFIG: /etc/temporal/backup.json
  TEMPORAL_OPS_POSTGRES_BIN: "{{ temporal_plan.folders.postgres }}/bin"
  TEMPORAL_OPS_BARMAN_3_20_BIN: "{{ temporal_plan.folders.barman }}/bin"
  PGSSLROOTCERT: "{{ temporal_backup_database.caFile }}"
  # Here so that new settings restart the agents.
  BACKUP_SETTINGS: "{{ temporal_plan.backup.backup | to_json }}"
temporal_backup_dumper: >-
  {{ {} if temporal_backup_bundled else {'TEMPORAL_OPS_PG_' ~ temporal_plan.dumpedMajor ~ '_BIN': temporal_plan.folders.postgres ~ '/bin'} }}

temporal_backup_unit:
  user: "{{ temporal_backup_user }}"
  watches:
    - /opt/temporal/toolkit/.complete
    - /etc/temporal/backup/agent.env
    - /etc/temporal/backup/store.env
    - "/etc/temporal/backup/{{ temporal_backup_password }}"
    - /etc/temporal/backup/caller.pem
  settings:
    EnvironmentFile: /etc/temporal/backup/*.env
    StateDirectory: "temporal-{{ temporal_backup_user }}"
    StateDirectoryMode: "0700"
