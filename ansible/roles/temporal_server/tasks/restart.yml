---
- name: Restart the server
  ansible.builtin.systemd_service:
    name: temporal-server
    state: restarted

- name: Wait until it serves
  ansible.builtin.import_tasks: wait.yml
