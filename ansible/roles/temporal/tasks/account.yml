---
# Gives the service temporal_account.name a user, and a folder with the secrets that temporal_account.secrets names.
- name: Make the user of {{ temporal_account.name }}
  ansible.builtin.user:
    name: "temporal-{{ temporal_account.user | default(temporal_account.name) }}"
    system: true
    home: /nonexistent
    create_home: false
    shell: /usr/sbin/nologin

- name: Make the folder /etc/temporal/{{ temporal_account.name }}
  ansible.builtin.file:
    path: "/etc/temporal/{{ temporal_account.name }}"
    state: directory
    group: "temporal-{{ temporal_account.user | default(temporal_account.name) }}"
    mode: "0750"

- name: Deliver the secrets of {{ temporal_account.name }}
  ansible.builtin.copy:
    content: "{{ temporal_secrets[item] }}"
    dest: "/etc/temporal/{{ temporal_account.name }}/{{ item }}"
    group: "temporal-{{ temporal_account.user | default(temporal_account.name) }}"
    mode: "0640"
  loop: "{{ temporal_account.secrets }}"
  no_log: true
  diff: false
