---
# Runs temporal_service. There are no handlers, because a run that is cut short would lose their notice: each unit
# notes at its start what its files held, and is restarted whenever they differ from that.
- name: Write the unit temporal-{{ temporal_service.name }}
  ansible.builtin.template:
    src: service.j2
    dest: "/etc/systemd/system/temporal-{{ temporal_service.name }}.service"
    mode: "0644"
  register: temporal_unit

- name: See whether it runs with its present files
  ansible.builtin.command: sha256sum --check --status /run/temporal-started/temporal-{{ temporal_service.name }}
  register: temporal_unchanged
  check_mode: false
  changed_when: false
  failed_when: false

- name: Run temporal-{{ temporal_service.name }}
  ansible.builtin.systemd_service:
    name: "temporal-{{ temporal_service.name }}"
    enabled: true
    # Always, because a service that keeps crashing notes its new unit file while systemd still starts the old one.
    daemon_reload: true
    state: "{{ 'restarted' if temporal_unchanged.rc != 0 or temporal_unit is changed else 'started' }}"
  when: not ansible_check_mode or 'temporal-' ~ temporal_service.name in ansible_facts.temporal_host.units
