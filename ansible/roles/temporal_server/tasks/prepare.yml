---
# Nothing here changes what a running server does, so every host can go at once.
- name: Give the server its user and certificates
  ansible.builtin.include_role:
    name: temporal_ops.hosts.temporal
    tasks_from: account
  vars:
    temporal_account:
      name: server
      secrets: [internode.pem, frontend.pem]

- name: Copy the scripts and the config template
  ansible.builtin.copy:
    src: "{{ item }}"
    dest: "{{ temporal_server_scripts }}/"
    mode: "0644"
  loop: [approve.sh, schema.sh, server.yaml]

- name: Make the archive's folder
  ansible.builtin.file:
    path: "{{ temporal_server_archive }}"
    state: directory
    owner: temporal-server
    mode: "0700"
  when: temporal_server_archive != ""
