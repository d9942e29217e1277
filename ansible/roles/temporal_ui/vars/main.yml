---
temporal_ui_settings:
  # The UI asks for no login and holds a client certificate, so only this host may reach it.
  host: 127.0.0.1
  port: 8233
  temporalGrpcAddress: "{{ temporal_endpoint }}:{{ temporal_ports.frontend.grpc }}"
  enableUi: true
  disableNewsFetch: true
  notifyOnNewVersion: false
  cors: {cookieInsecure: true}
  tls: "{{ temporal_ui_tls if temporal_mtls else {} }}"

temporal_ui_tls:
  caFile: "{{ temporal_tls.frontend.caFile }}"
  certFile: /etc/temporal/ui/caller.pem
  keyFile: /etc/temporal/ui/caller.pem
  serverName: "{{ temporal_tls.frontend.serverName }}"
  enableHostVerification: true
