---
- name: Stop the service temporal-{{ temporal_retired }}
  ansible.builtin.systemd_service:
    name: "temporal-{{ temporal_retired }}"
    enabled: false
    state: stopped

- name: Remove its unit and settings
  ansible.builtin.file:
    path: "{{ item }}"
    state: absent
  loop:
    - "/etc/temporal/{{ temporal_retired }}"
    - "/etc/systemd/system/temporal-{{ temporal_retired }}.service"
