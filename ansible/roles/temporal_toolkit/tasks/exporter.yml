---
- name: Give the exporter its user and secrets
  ansible.builtin.include_role:
    name: temporal_ops.hosts.temporal
    tasks_from: account
  vars:
    temporal_account:
      name: exporter
      secrets: [caller.pem, store.env, "{{ temporal_toolkit_exporter.password }}"]

- name: Write the exporter's settings
  ansible.builtin.copy:
    content: "{{ temporal_caller_environment | combine(temporal_toolkit_backup_environment) | temporal_ops.hosts.to_environment }}"
    dest: /etc/temporal/exporter/exporter.env
    mode: "0644"
  vars:
    temporal_caller: "{{ temporal_toolkit_exporter }}"

- name: Run the exporter
  ansible.builtin.include_role:
    name: temporal_ops.hosts.temporal
    tasks_from: service
  vars:
    temporal_service:
      name: exporter
      description: Prometheus metrics of Temporal's queues and database
      command: "/opt/temporal/toolkit/bin/temporal-ops exporter --listen {{ temporal_endpoint }}:{{ temporal_exporter_port }}"
      calls_temporal: true
      watches:
        - /opt/temporal/toolkit/.complete
        - /etc/temporal/exporter/exporter.env
        - /etc/temporal/exporter/store.env
        - /etc/temporal/exporter/caller.pem
        - "/etc/temporal/exporter/{{ temporal_toolkit_exporter.password }}"
      settings:
        EnvironmentFile: /etc/temporal/exporter/*.env
        MemoryMax: 512M

- name: Wait for the exporter
  ansible.builtin.uri:
    url: "http://{{ temporal_endpoint }}:{{ temporal_exporter_port }}/healthz"
    use_proxy: false
  register: temporal_toolkit_exporter_health
  until: temporal_toolkit_exporter_health is success
  retries: 60
  delay: 2
