---
- name: Give the UI its user and certificate
  ansible.builtin.include_role:
    name: temporal_ops.hosts.temporal
    tasks_from: account
  vars:
    temporal_account:
      name: ui
      secrets: [caller.pem]

- name: Write the UI's settings
  ansible.builtin.copy:
    content: "{{ temporal_ui_settings | to_nice_yaml }}"
    dest: /etc/temporal/ui/base.yaml
    mode: "0644"

- name: Run the UI
  ansible.builtin.include_role:
    name: temporal_ops.hosts.temporal
    tasks_from: service
  vars:
    temporal_service:
      name: ui
      description: Temporal Web UI
      command: "{{ temporal_plan.folders.ui }}/ui-server --root /etc/temporal/ui --config . start"
      calls_temporal: true
      watches: [/etc/temporal/ui/base.yaml, /etc/temporal/ui/caller.pem]

# Its health check passes with Temporal down, so this asks for something that only the server knows.
- name: Wait until the UI reaches the server
  ansible.builtin.uri:
    url: "http://127.0.0.1:{{ temporal_ui_settings.port }}/api/v1/cluster-info"
    use_proxy: false
  register: temporal_ui_answer
  until: temporal_ui_answer is success
  retries: 60
  delay: 1
