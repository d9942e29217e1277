---
- name: Look at the host
  ansible.builtin.import_tasks: own_host.yml

- name: Stop Temporal on every host, while it still has its database
  ansible.builtin.systemd_service:
    name: "{{ item }}"
    enabled: false
    state: stopped
  loop: "{{ ['backup', 'exporter', 'ui', 'server', 'proxy'] | map('regex_replace', '^', 'temporal-') | select('in', ansible_facts.temporal_host.units) }}"

- name: Stop the database
  ansible.builtin.systemd_service:
    name: "{{ item }}"
    enabled: false
    state: stopped
  loop: "{{ ['temporal-postgres', 'temporal-archiver', 'temporal-etcd'] | select('in', ansible_facts.temporal_host.units) }}"
