---
# Installs a packaged daemon to run under our own unit. A copy that was there before is somebody's, and is left alone.
- name: Look for {{ temporal_package.program }}
  ansible.builtin.stat:
    path: "{{ temporal_package.program }}"
    get_checksum: false
  register: temporal_package_program

- name: Install the package {{ temporal_package.name }}
  ansible.builtin.apt:
    name: "{{ temporal_package.name }}"
    install_recommends: false
    policy_rc_d: 101
    update_cache: true
  when: not temporal_package_program.stat.exists and not ansible_check_mode

- name: Keep the package's own unit from starting at boot
  ansible.builtin.systemd_service:
    name: "{{ temporal_package.program | basename }}"
    enabled: false
  when: not temporal_package_program.stat.exists and not ansible_check_mode
