---
# With JWT the exporter has no token, so it calls the internal frontend as a peer.
temporal_toolkit_link: "{{ 'internode' if temporal_plan.cluster.jwt else 'frontend' }}"
temporal_toolkit_certificate: "{{ 'internode.pem' if temporal_plan.cluster.jwt else 'client.pem' }}"
temporal_toolkit_port: "{{ temporal_ports['internal-frontend' if temporal_plan.cluster.jwt else 'frontend'].grpc }}"
temporal_toolkit_password: "{{ 'temporal.password' if temporal_plan.externalDatabase else 'monitor.password' }}"

temporal_toolkit_exporter_environment:
  TEMPORAL_ADDRESS: "{{ temporal_endpoint }}:{{ temporal_toolkit_port }}"
  TEMPORAL_OPS_DATABASE_HOST: "{{ temporal_wiring.database.host }}"
  TEMPORAL_OPS_DATABASE_PORT: "{{ temporal_wiring.database.port }}"
  TEMPORAL_OPS_DATABASE_USER: "{{ temporal_wiring.database.user if temporal_plan.externalDatabase else 'temporal_monitor' }}"
  TEMPORAL_OPS_DATABASE_PASSWORD_FILE: "/etc/temporal/exporter/{{ temporal_toolkit_password }}"
  TEMPORAL_OPS_DATABASE_MAIN: "{{ temporal_wiring.database.databases.main }}"
  TEMPORAL_OPS_DATABASE_VISIBILITY: "{{ temporal_wiring.database.databases.visibility }}"
  TEMPORAL_OPS_DATABASE_TLS: "{{ temporal_wiring.database.tls }}"
  TEMPORAL_OPS_DATABASE_CA_FILE: "{{ temporal_wiring.database.caFile }}"

temporal_toolkit_exporter_tls:
  TEMPORAL_TLS_CLIENT_CERT_PATH: "/etc/temporal/exporter/{{ temporal_toolkit_certificate }}"
  TEMPORAL_TLS_CLIENT_KEY_PATH: "/etc/temporal/exporter/{{ temporal_toolkit_certificate }}"
  TEMPORAL_TLS_SERVER_CA_CERT_PATH: "{{ temporal_tls[temporal_toolkit_link].caFile }}"
  TEMPORAL_TLS_SERVER_NAME: "{{ temporal_tls[temporal_toolkit_link].serverName }}"
