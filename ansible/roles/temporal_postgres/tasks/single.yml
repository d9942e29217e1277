---
# Made under another name first, so that a run cut short leaves no half-made database to be taken for data.
- name: Create the data folder
  ansible.builtin.shell:
    cmd: |
      set -eu
      cd /
      install -d -m 700 -o temporal-postgres -g temporal-postgres {{ temporal_postgres_data | dirname }}
      rm -rf {{ temporal_postgres_data }}.new
      runuser -u temporal-postgres -- {{ temporal_postgres_bin }}/initdb {{ temporal_postgres_data }}.new \
        --username postgres --pwfile /etc/temporal/postgres/postgres.password --auth scram-sha-256 \
        --data-checksums --encoding UTF8 --locale C
      mv -T {{ temporal_postgres_data }}.new {{ temporal_postgres_data }}
    creates: "{{ temporal_postgres_data }}/PG_VERSION"

- name: Say who may connect
  ansible.builtin.copy:
    content: "{{ temporal_postgres_access }}"
    dest: /etc/temporal/postgres/pg_hba.conf
    mode: "0644"

- name: Write PostgreSQL's settings
  ansible.builtin.template:
    src: postgresql.conf.j2
    dest: /etc/temporal/postgres/postgresql.conf
    mode: "0644"
    # With -C, PostgreSQL only reads its config, and root may run it.
    validate: "{{ temporal_postgres_bin }}/postgres -C port -c config_file=%s"

- name: Run PostgreSQL
  ansible.builtin.include_role:
    name: temporal_ops.hosts.temporal
    tasks_from: service
  vars:
    temporal_service:
      name: postgres
      description: PostgreSQL for Temporal
      command: "{{ temporal_postgres_bin }}/postgres -c config_file=/etc/temporal/postgres/postgresql.conf"
      # So that it stops before the archiver, which ships its last WAL.
      after: [temporal-archiver.service]
      # SIGINT is the fast shutdown; on SIGTERM it would wait for every client to leave.
      settings: "{{ temporal_postgres_unit_settings | combine({'KillSignal': 'SIGINT'}) }}"

- name: Have it read its settings and certificate again
  ansible.builtin.command:
    cmd: "{{ temporal_role_command }} reload-postgres"
    stdin: "{{ temporal_role_request | to_json }}"
  register: temporal_postgres_reload
  changed_when: false

- name: Restart it for the settings that it reads only at its start
  ansible.builtin.systemd_service:
    name: temporal-postgres
    state: restarted
  when: temporal_postgres_reload.stdout != ""
