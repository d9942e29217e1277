---
temporal_postgres_bin: "{{ temporal_plan.folders.postgres }}/bin"
temporal_postgres_certificate: /etc/temporal/postgres/database.pem
temporal_postgres_authority: "{{ temporal_authorities }}/database-ca.crt"

temporal_postgres_settings: >-
  {{ temporal_postgres_defaults | combine(temporal_postgres_placement, temporal_postgres_archiving, temporal_plan.postgres.settings) }}
temporal_postgres_archiving: "{{ temporal_archive_settings if temporal_plan.backup else {'archive_mode': 'off'} }}"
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
# Only one member may found the database. After a restore the others are empty, and must copy it instead.
temporal_postgres_founder:
  bootstrap:
    dcs: "{{ temporal_postgres_patroni_shared }}"
    initdb: [data-checksums, {encoding: UTF8}, {locale: C}]
temporal_postgres_patroni_passwords:
  PATRONI_SUPERUSER_PASSWORD: "{{ temporal_secrets['postgres.password'] }}"
  PATRONI_REPLICATION_PASSWORD: "{{ temporal_secrets['postgres.password'] }}"
temporal_postgres_login:
  username: postgres
  sslmode: verify-full
  sslrootcert: "{{ temporal_postgres_authority }}"

temporal_postgres_etcd:
  ETCD_NAME: "{{ inventory_hostname }}"
  ETCD_DATA_DIR: /var/lib/temporal-etcd
  ETCD_LOGGER: zap
  ETCD_LOG_LEVEL: warn
  ETCD_LISTEN_CLIENT_URLS: "https://{{ temporal_endpoint }}:2379"
  ETCD_ADVERTISE_CLIENT_URLS: "https://{{ temporal_endpoint }}:2379"
  ETCD_LISTEN_PEER_URLS: "https://{{ temporal_endpoint }}:2380"
  ETCD_INITIAL_ADVERTISE_PEER_URLS: "https://{{ temporal_endpoint }}:2380"
  # Patroni writes every few seconds, and etcd keeps every revision unless told otherwise.
  ETCD_AUTO_COMPACTION_RETENTION: 1h
  ETCD_CERT_FILE: /etc/temporal/etcd/database.pem
  ETCD_KEY_FILE: /etc/temporal/etcd/database.pem
  ETCD_TRUSTED_CA_FILE: "{{ temporal_postgres_authority }}"
  ETCD_CLIENT_CERT_AUTH: "true"
  ETCD_PEER_CERT_FILE: /etc/temporal/etcd/database.pem
  ETCD_PEER_KEY_FILE: /etc/temporal/etcd/database.pem
  ETCD_PEER_TRUSTED_CA_FILE: "{{ temporal_postgres_authority }}"
  ETCD_PEER_CLIENT_CERT_AUTH: "true"

# Read only by a member that has no data yet.
temporal_postgres_etcd_first_start:
  ETCD_INITIAL_CLUSTER: >-
    {{ temporal_plan.databases | zip(temporal_database_endpoints) | map('join', '=https://') | map('regex_replace', '$', ':2380') | join(',') }}
  ETCD_INITIAL_CLUSTER_TOKEN: "{{ temporal_name }}"
  ETCD_INITIAL_CLUSTER_STATE: "{{ 'existing' if temporal_plan.etcdFounded else 'new' }}"
