---
- name: Stop temporal-{{ temporal_retired }}
  ansible.builtin.systemd_service:
    name: "temporal-{{ temporal_retired }}"
    enabled: false
    state: stopped

- name: Remove its unit and settings
  ansible.builtin.file:
    path: "{{ item }}"
    state: absent
  loop:
    - "/etc/temporal/{{ temporal_retired_name }}"
    - "/var/cache/temporal-{{ temporal_retired_name }}"
    - "/etc/systemd/system/temporal-{{ temporal_retired_name }}.service"
    - "/etc/systemd/system/temporal-{{ temporal_retired_name }}.timer"
  vars:
    temporal_retired_name: "{{ temporal_retired | splitext | first }}"
