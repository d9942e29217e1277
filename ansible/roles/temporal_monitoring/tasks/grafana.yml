---
- name: Install the boards
  ansible.builtin.copy:
    src: "{{ temporal_monitoring_plan.dashboards }}/boards/"
    dest: /var/lib/grafana/dashboards/temporal/
    mode: "0644"
    directory_mode: "0755"

- name: Tell Grafana where they are
  ansible.builtin.copy:
    src: "{{ temporal_monitoring_plan.dashboards }}/provisioning/temporal.yaml"
    dest: /etc/grafana/provisioning/dashboards/
    mode: "0644"
  notify: Restart Grafana
