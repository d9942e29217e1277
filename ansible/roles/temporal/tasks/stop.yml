---
- name: Look at the host
  ansible.builtin.import_tasks: own_host.yml

- name: Stop Temporal on every host, while it still has its database
  ansible.builtin.systemd_service: &temporal_stopped
    name: "{{ item }}"
    enabled: false
    state: stopped
  loop: "{{ temporal_first | map('regex_replace', '^', 'temporal-') | select('in', ansible_facts.temporal_host.units) }}"
  vars:
    temporal_first: [verifier.timer, backup, exporter, ui, server, proxy]

- name: See whether this host's PostgreSQL is a standby
  ansible.builtin.stat:
    path: "{{ temporal_postgres_data }}/standby.signal"
  register: temporal_standby

- name: Stop the standbys, so that none takes over
  ansible.builtin.systemd_service: *temporal_stopped
  loop: "{{ ['temporal-postgres'] | select('in', ansible_facts.temporal_host.units) }}"
  when: temporal_standby.stat.exists

- name: Stop the database, while it still has its archiver and every etcd
  ansible.builtin.systemd_service: *temporal_stopped
  loop: "{{ ['temporal-postgres'] | select('in', ansible_facts.temporal_host.units) }}"
  when: not temporal_standby.stat.exists

- name: Stop the rest
  ansible.builtin.systemd_service: *temporal_stopped
  loop: "{{ ['temporal-archiver', 'temporal-etcd'] | select('in', ansible_facts.temporal_host.units) }}"
