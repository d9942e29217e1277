---
# Runs temporal_service at the times of temporal_service.calendar. Each run reads its files anew, so nothing restarts.
- name: Write the units temporal-{{ temporal_service.name }}
  ansible.builtin.template:
    src: "{{ item }}.j2"
    dest: "/etc/systemd/system/temporal-{{ temporal_service.name }}.{{ item }}"
    mode: "0644"
  loop: [service, timer]

- name: Run the timer temporal-{{ temporal_service.name }}
  ansible.builtin.systemd_service:
    name: "temporal-{{ temporal_service.name }}.timer"
    enabled: true
    daemon_reload: true
    state: started
  when: not ansible_check_mode or 'temporal-' ~ temporal_service.name ~ '.timer' in ansible_facts.temporal_host.units
