---
- name: Require a stopped cluster
  ansible.builtin.assert:
    that: not (groups.temporal_server_up | default([]) + groups.temporal_postgres_up | default([]))
    fail_msg: a running server would write over the restored data; stop the cluster first
    quiet: true
  tags: [guard]

- name: Make the database's folder
  ansible.builtin.file:
    path: "{{ temporal_postgres_data | dirname }}"
    state: directory
    owner: temporal-postgres
    group: temporal-postgres
    mode: "0700"

- name: Restore on the first database host
  when: inventory_hostname == temporal_plan.databases[0]
  block:
    - name: Give the agent the passwords to set
      ansible.builtin.copy:
        content: "{{ temporal_backup_passwords | temporal_ops.hosts.to_environment }}"
        dest: /etc/temporal/backup/restore.env
        mode: "0600"
      vars:
        temporal_backup_passwords:
          TEMPORAL_OPS_ADMIN_PASSWORD: "{{ temporal_secrets['postgres.password'] }}"
          TEMPORAL_OPS_OWNER_PASSWORD: "{{ temporal_secrets['temporal.password'] }}"
      no_log: true
      diff: false

    - name: Restore the data
      ansible.builtin.command:
        argv: "{{ temporal_backup_command + ['backup-agent', 'restore'] + temporal_backup_data + temporal_restore_arguments }}"
      changed_when: true
  always:
    - name: Take the passwords back
      ansible.builtin.file:
        path: /etc/temporal/backup/restore.env
        state: absent

# Patroni adopts the restored data when etcd knows of no cluster, and the other members copy it from there.
- name: Make Patroni forget the replaced cluster
  ansible.builtin.shell: |
    set -eu
    cd {{ temporal_postgres_data | dirname }}
    {% if inventory_hostname == temporal_plan.databases[0] %}
    rm -f data/postgresql.base.conf data/patroni.dynamic.json
    : >data/postgresql.conf
    {% else %}
    [ ! -e data ] || mv -T data "data.replaced-$(date -u +%Y%m%dT%H%M%S)"
    {% endif %}
    rm -rf /var/lib/temporal-etcd/member
  changed_when: true
  when: temporal_patroni
