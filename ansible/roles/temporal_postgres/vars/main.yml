---
temporal_postgres_bin: "{{ temporal_plan.folders.postgres }}/bin"
temporal_postgres_data: /var/lib/temporal-postgres/data
temporal_postgres_certificate: /etc/temporal/postgres/database.pem
temporal_postgres_authority: "{{ temporal_authorities }}/database-ca.crt"

temporal_postgres_settings: "{{ temporal_postgres_defaults | combine(temporal_postgres_placement, temporal_plan.postgres.settings) }}"
temporal_postgres_placement:
  max_connections: "{{ temporal_plan.maxConnections }}"
  shared_buffers: "{{ temporal_postgres_defaults.shared_buffers if ansible_facts.temporal_host.memoryMb > 3500 else '128MB' }}"
  unix_socket_directories: /run/temporal-postgres
  ssl: "on"
  ssl_cert_file: "{{ temporal_postgres_certificate }}"
  ssl_key_file: "{{ temporal_postgres_certificate }}"

# A password everywhere and TLS on the network. The superuser and replication only from the database's own hosts.
temporal_postgres_access: |
  local all all scram-sha-256
  local replication all scram-sha-256
  hostssl temporal,temporal_visibility temporal,temporal_monitor all scram-sha-256
  {% for address in temporal_database_addresses %}
  hostssl all postgres {{ address }}/{{ 128 if ':' in address else 32 }} scram-sha-256
  hostssl replication postgres {{ address }}/{{ 128 if ':' in address else 32 }} scram-sha-256
  {% endfor %}

temporal_postgres_unit_settings:
  StateDirectory: temporal-postgres
  StateDirectoryMode: "0700"
  RuntimeDirectory: temporal-postgres
  ExecReload: /bin/sh -c 'kill -HUP $MAINPID'
  KillMode: mixed
  TimeoutStopSec: 600

temporal_postgres_patroni_url: "https://{{ temporal_endpoint }}:8008"
# What Patroni keeps in etcd, for all members alike.
temporal_postgres_patroni_shared:
  ttl: 20
  loop_wait: 2
  retry_timeout: 8
  # No commit is acknowledged until a standby has it, and only that standby may take over.
  synchronous_mode: true
  synchronous_mode_strict: true
  # Losing etcd alone does not demote a leader that still reaches every member.
  failsafe_mode: true
  postgresql:
    use_pg_rewind: true
    parameters:
      max_connections: "{{ temporal_postgres_settings.max_connections }}"

temporal_postgres_patroni:
  scope: "{{ temporal_name }}"
  name: "{{ inventory_hostname }}"
  log: {level: WARNING}
  restapi:
    listen: "{{ temporal_endpoint }}:8008"
    connect_address: "{{ temporal_endpoint }}:8008"
    certfile: "{{ temporal_postgres_certificate }}"
    cafile: "{{ temporal_postgres_authority }}"
    # Anyone may ask for health; a change takes a database host's certificate.
    verify_client: optional
  ctl:
    certfile: "{{ temporal_postgres_certificate }}"
    cacert: "{{ temporal_postgres_authority }}"
  etcd3:
    hosts: "{{ temporal_database_endpoints | map('regex_replace', '$', ':2379') }}"
    protocol: https
    cacert: "{{ temporal_postgres_authority }}"
    cert: "{{ temporal_postgres_certificate }}"
  bootstrap:
    dcs: "{{ temporal_postgres_patroni_shared }}"
    initdb: [data-checksums, {encoding: UTF8}, {locale: C}]
  postgresql:
    listen: "{{ temporal_endpoint }}:5432"
    connect_address: "{{ temporal_endpoint }}:5432"
    data_dir: "{{ temporal_postgres_data }}"
    bin_dir: "{{ temporal_postgres_bin }}"
    pgpass: /run/temporal-postgres/pgpass
    use_unix_socket: true
    use_unix_socket_repl: true
    authentication:
      superuser: "{{ temporal_postgres_login }}"
      replication: "{{ temporal_postgres_login }}"
    parameters: "{{ temporal_postgres_settings }}"
    pg_hba: "{{ temporal_postgres_access.splitlines() }}"
  watchdog: {mode: "off"}
temporal_postgres_login:
  username: postgres
  sslmode: verify-full
  sslrootcert: "{{ temporal_postgres_authority }}"

temporal_postgres_etcd:
  name: "{{ inventory_hostname }}"
  data-dir: /var/lib/temporal-etcd
  logger: zap
  log-level: warn
  listen-client-urls: "https://{{ temporal_endpoint }}:2379"
  advertise-client-urls: "https://{{ temporal_endpoint }}:2379"
  listen-peer-urls: "https://{{ temporal_endpoint }}:2380"
  initial-advertise-peer-urls: "https://{{ temporal_endpoint }}:2380"
  initial-cluster: "{{ temporal_plan.databases | zip(temporal_database_endpoints) | map('join', '=https://') | map('regex_replace', '$', ':2380') | join(',') }}"
  initial-cluster-token: "{{ temporal_name }}"
  enable-grpc-gateway: true
  # Patroni writes every few seconds, and etcd keeps every revision unless told otherwise.
  auto-compaction-mode: periodic
  auto-compaction-retention: 1h
  client-transport-security: "{{ temporal_postgres_etcd_tls }}"
  peer-transport-security: "{{ temporal_postgres_etcd_tls }}"
temporal_postgres_etcd_tls:
  cert-file: /etc/temporal/etcd/database.pem
  key-file: /etc/temporal/etcd/database.pem
  trusted-ca-file: "{{ temporal_postgres_authority }}"
  client-cert-auth: true
