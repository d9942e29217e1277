---
- name: Check the change
  ansible.builtin.import_tasks: check.yml

- name: Tell the schema tool where the databases are
  ansible.builtin.copy:
    content: "{{ temporal_server_schema_environment | temporal_ops.hosts.to_environment }}"
    dest: /etc/temporal/schema.env
    mode: "0600"
  no_log: true
  diff: false

# The schema tool takes no lock of its own, and one that an interrupted run left behind may still be at work.
- name: Bring the schemas up to date
  ansible.builtin.shell: >-
    set -a && . /etc/temporal/schema.env &&
    flock /run/temporal-schema.lock sh {{ temporal_server_scripts }}/schema.sh 2>&1
  register: temporal_server_migration
  changed_when: "'Schema updated' in temporal_server_migration.stdout"

- name: Tune the visibility indexes, and let the exporter read the queues
  ansible.builtin.command:
    cmd: "{{ temporal_role_command }} finish-schema"
    stdin: "{{ temporal_role_request | to_json }}"
  changed_when: false
