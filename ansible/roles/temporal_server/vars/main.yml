---
temporal_server_programs: "{{ temporal_plan.folders.server }}"
temporal_server_scripts: /opt/temporal/scripts

temporal_server_environment:
  TEMPORAL_OPS_PROGRAMS: "{{ temporal_server_programs }}"
  # Without the keys that the template never reads, so that only a real change restarts the server.
  TEMPORAL_OPS_CLUSTER: "{{ temporal_plan.cluster | dict2items | rejectattr('key', 'in', ['ui', 'visibilityIndexes']) | items2dict | to_json }}"
  TEMPORAL_OPS_WIRING: "{{ temporal_wiring | to_json }}"
  TEMPORAL_OPS_ADDRESS: "{{ temporal_me.address }}"
  TEMPORAL_SERVICES: "{{ temporal_me.services | join(',') }}"
  TEMPORAL_ALLOW_NO_AUTH: "{{ 'false' if temporal_plan.cluster.jwt else 'true' }}"
  # In steps of 256 MiB, because a machine's total can differ a little from boot to boot.
  GOMEMLIMIT: "{{ [(ansible_facts.temporal_host.memoryMb * temporal_server_memory_share) // 256, 1] | max | int * 256 }}MiB"
temporal_server_memory_share: "{{ 0.4 if inventory_hostname in temporal_plan.databases else 0.7 }}"
temporal_server_secret_environment: >-
  {{ temporal_secrets.environment | combine({'TEMPORAL_OPS_DATABASE_PASSWORD': temporal_secrets['temporal.password']}) }}

temporal_server_archive_uri: "{{ temporal_plan.cluster.archival.destination | default('') }}"
temporal_server_archive: "{{ temporal_server_archive_uri[7:] | urldecode if temporal_server_archive_uri is match('file://') else '' }}"

temporal_server_whole_request: "{{ temporal_role_request | combine(temporal_plan.preflight, temporal_server_wanted) }}"
temporal_server_wanted:
  name: "{{ temporal_name }}"
  fromCommand: "{{ temporal_from_command | default(false) }}"
  # The command sets up namespaces itself, the same way on every target.
  namespaces: "{{ [] if temporal_from_command | default(false) else temporal_namespaces }}"
  dynamicConfig: "{{ temporal_whole_dynamic_config }}"

temporal_server_schema_environment:
  PATH: "{{ temporal_server_programs }}:/usr/bin:/bin"
  SQL_HOST: "{{ temporal_wiring.database.host | regex_replace('^(.*:.*)$', '[\\1]') }}"
  SQL_PORT: "{{ temporal_wiring.database.port }}"
  SQL_USER: "{{ temporal_wiring.database.user }}"
  SQL_PASSWORD: "{{ temporal_secrets['temporal.password'] }}"
  SQL_TLS: "{{ (temporal_wiring.database.tls != 'disable') | lower }}"
  SQL_TLS_CA_FILE: "{{ temporal_wiring.database.caFile }}"
  SQL_TLS_DISABLE_HOST_VERIFICATION: "{{ (temporal_wiring.database.tls != 'verify-full') | lower }}"
  MAIN_DATABASE: "{{ temporal_wiring.database.databases.main }}"
  VISIBILITY_DATABASE: "{{ temporal_wiring.database.databases.visibility }}"
