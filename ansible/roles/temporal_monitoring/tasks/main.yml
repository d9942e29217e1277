---
- name: Look for Prometheus and Grafana
  ansible.builtin.stat:
    path: "{{ item }}"
    get_checksum: false
  loop: [/etc/prometheus/prometheus.yml, /etc/grafana/provisioning]
  register: temporal_monitoring_found

- name: Require one of the two
  ansible.builtin.assert:
    that: temporal_monitoring_found.results | selectattr('stat.exists') | length > 0
    fail_msg: "{{ inventory_hostname }} is in temporal_monitoring but has neither Prometheus nor Grafana; install one first"
    quiet: true

- name: Provision Prometheus
  ansible.builtin.include_tasks: prometheus.yml
  when: temporal_monitoring_found.results[0].stat.exists

- name: Provision Grafana
  ansible.builtin.include_tasks: grafana.yml
  when: temporal_monitoring_found.results[1].stat.exists
