---
temporal_me: "{{ temporal_plan.hosts[inventory_hostname] }}"
temporal_mtls: "{{ temporal_plan.cluster.transport == 'mtls' }}"
temporal_patroni: "{{ temporal_plan.postgres.failover == 'patroni' }}"
temporal_authorities: /etc/temporal/authorities
temporal_postgres_data: /var/lib/temporal-postgres/data
# An IPv6 address needs brackets before a port.
temporal_endpoint: "{{ temporal_me.address | regex_replace('^(.*:.*)$', '[\\1]') }}"
temporal_database_addresses: "{{ temporal_plan.databases | map('extract', temporal_plan.hosts, 'address') }}"
temporal_database_endpoints: "{{ temporal_database_addresses | map('regex_replace', '^(.*:.*)$', '[\\1]') }}"

# The toolkit's hidden commands read this on standard input.
temporal_role_command: /opt/temporal/toolkit/bin/temporal-ops role
temporal_role_request:
  cluster: "{{ temporal_plan.cluster }}"
  wiring: "{{ temporal_wiring }}"
  services: "{{ temporal_me.services }}"
  databaseAddresses: "{{ temporal_database_addresses }}"

temporal_bundled_database:
  # Under Patroni each server host has a proxy that follows the leader.
  host: "{{ '127.0.0.1' if temporal_patroni else temporal_database_addresses | first }}"
  port: "{{ 5433 if temporal_patroni else 5432 }}"
  user: temporal
  databases: {main: temporal, visibility: temporal_visibility}
  tls: verify-full
  caFile: "{{ temporal_authorities }}/database-ca.crt"

temporal_tls:
  refreshInterval: 1m
  # Key and certificate share a file, so that a server that reloads never sees one renewed without the other.
  internode:
    certFile: /etc/temporal/server/internode.pem
    keyFile: /etc/temporal/server/internode.pem
    caFile: "{{ temporal_authorities }}/internode-ca.crt"
    serverName: "internode.{{ temporal_name }}"
  frontend:
    certFile: /etc/temporal/server/frontend.pem
    keyFile: /etc/temporal/server/frontend.pem
    caFile: "{{ temporal_authorities }}/frontend-ca.crt"
    serverName: "frontend.{{ temporal_name }}"

# A process reads these only once for the calls that it makes, so whatever calls Temporal restarts when they change.
temporal_trust_files: ["{{ temporal_tls.internode.caFile }}", "{{ temporal_tls.frontend.caFile }}"]

# What the server template is told of its surroundings. The toolkit's core/wiring.py defines the shape.
temporal_wiring:
  bindOn: "{{ temporal_me.address }}"
  ports: "{{ temporal_ports }}"
  frontendAddress: "{{ temporal_plan.frontendAddress }}"
  database: "{{ temporal_plan.externalDatabase or temporal_bundled_database }}"
  dynamicConfigFile: /etc/temporal/server/dynamic-config.yaml
  tls: "{{ temporal_tls if temporal_mtls else none }}"

temporal_members: "{{ (groups.temporal_servers | default([]) + groups.temporal_database | default([])) | unique }}"

temporal_release_defaults: >-
  {{ temporal_dynamic_config_defaults[temporal_plan.cluster.version.rpartition('.')[0]][temporal_plan.cluster.transport] }}
temporal_whole_dynamic_config: >-
  {{ temporal_dynamic_config | temporal_ops.hosts.with_defaults(temporal_release_defaults if temporal_add_defaults else {}) }}

# How a toolkit service reaches Temporal and the database, given temporal_caller: its folder, address and login.
temporal_caller_environment: "{{ temporal_caller_login | combine(temporal_caller_tls if temporal_mtls else {}) }}"
temporal_caller_login:
  TEMPORAL_ADDRESS: "{{ temporal_caller.address }}"
  TEMPORAL_CONFIG_FILE: /dev/null
  TEMPORAL_OPS_DATABASE_HOST: "{{ temporal_caller.database.host }}"
  TEMPORAL_OPS_DATABASE_PORT: "{{ temporal_caller.database.port }}"
  TEMPORAL_OPS_DATABASE_USER: "{{ temporal_caller.database.user }}"
  TEMPORAL_OPS_DATABASE_PASSWORD_FILE: "{{ temporal_caller.folder }}/{{ temporal_caller.password }}"
  TEMPORAL_OPS_DATABASE_MAIN: "{{ temporal_caller.database.databases.main }}"
  TEMPORAL_OPS_DATABASE_VISIBILITY: "{{ temporal_caller.database.databases.visibility }}"
  TEMPORAL_OPS_DATABASE_TLS: "{{ temporal_caller.database.tls }}"
  TEMPORAL_OPS_DATABASE_CA_FILE: "{{ temporal_caller.database.caFile }}"
temporal_caller_tls:
  TEMPORAL_TLS_CLIENT_CERT_PATH: "{{ temporal_caller.folder }}/caller.pem"
  TEMPORAL_TLS_CLIENT_KEY_PATH: "{{ temporal_caller.folder }}/caller.pem"
  TEMPORAL_TLS_SERVER_CA_CERT_PATH: "{{ temporal_tls[temporal_plan.callerLink].caFile }}"
  TEMPORAL_TLS_SERVER_NAME: "{{ temporal_tls[temporal_plan.callerLink].serverName }}"
