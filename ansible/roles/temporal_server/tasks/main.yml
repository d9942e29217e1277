---
- name: Write the server's settings
  ansible.builtin.copy:
    content: "{{ temporal_shared_environment | combine(temporal_server_environment) | temporal_ops.hosts.to_environment }}"
    dest: /etc/temporal/server/server.env
    mode: "0644"
    validate: sh {{ temporal_server_scripts }}/approve.sh environment %s

- name: Write the server's secret settings
  ansible.builtin.copy:
    content: "{{ temporal_server_secret_environment | temporal_ops.hosts.to_environment }}"
    dest: /etc/temporal/server/password.env
    mode: "0600"
  no_log: true
  diff: false

- name: Put the approved config template in place
  ansible.builtin.copy:
    src: server.yaml
    dest: /etc/temporal/server/server.yaml
    mode: "0644"

- name: Write the dynamic config
  ansible.builtin.import_tasks: write_dynamic_config.yml

- name: Run the server
  ansible.builtin.include_role:
    name: temporal_ops.hosts.temporal
    tasks_from: service
  vars:
    temporal_service:
      name: server
      description: Temporal server
      command: "{{ temporal_server_programs }}/temporal-server --root /etc/temporal/server --config . --env server start"
      after: [temporal-postgres.service, temporal-proxy.service]
      calls_temporal: true
      watches: [/etc/temporal/server/server.env, /etc/temporal/server/password.env, /etc/temporal/server/server.yaml]
      settings:
        EnvironmentFile: "/etc/temporal/server/*.env"
        TimeoutStopSec: 120
        ReadWritePaths: "{{ temporal_server_archive | replace('%', '%%') | to_json(ensure_ascii=false) if temporal_server_archive else '' }}"

- name: Wait until it serves
  ansible.builtin.import_tasks: wait.yml
