---
temporal_toolkit_exporter:
  folder: /etc/temporal/exporter
  address: "{{ temporal_plan.callerAddress }}"
  database: "{{ temporal_wiring.database | combine({} if temporal_plan.externalDatabase else {'user': 'temporal_monitor'}) }}"
  password: "{{ 'temporal.password' if temporal_plan.externalDatabase else 'monitor.password' }}"

temporal_toolkit_backup_environment: "{{ {'TEMPORAL_OPS_BACKUP_CONFIG': '/etc/temporal/backup.json'} if temporal_plan.backup else {} }}"
