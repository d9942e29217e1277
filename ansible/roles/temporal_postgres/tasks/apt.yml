---
# The distribution's package carries the repository's signing key, so that no key comes from the network.
- name: Install PostgreSQL's common files
  ansible.builtin.apt:
    name: [postgresql-common, ca-certificates]
    install_recommends: false
    update_cache: true

- name: Keep the package from making a database of its own
  ansible.builtin.lineinfile:
    path: /etc/postgresql-common/createcluster.conf
    regexp: '^#? *create_main_cluster'
    line: create_main_cluster = false
    create: true
    mode: "0644"

- name: Add the PostgreSQL project's repository
  ansible.builtin.copy:
    content: |
      Types: deb
      URIs: {{ temporal_plan.postgres.repository }}
      Suites: {{ ansible_facts.temporal_host.codename }}-pgdg
      Components: main
      Signed-By: {{ temporal_plan.postgres.signingKey }}
    dest: /etc/apt/sources.list.d/pgdg.sources
    mode: "0644"

- name: Install PostgreSQL
  ansible.builtin.apt:
    name: "postgresql-{{ temporal_postgres_major }}"
    install_recommends: false
    update_cache: true
