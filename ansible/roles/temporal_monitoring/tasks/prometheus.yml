---
- name: Make the folders for targets and rules
  ansible.builtin.file: # noqa: risky-file-permissions (an existing folder keeps its mode)
    path: "/etc/prometheus/{{ item }}"
    state: directory
  loop: [file_sd, rules]

- name: List the cluster's targets
  ansible.builtin.copy:
    content: "{{ temporal_monitoring_targets | to_nice_yaml }}"
    dest: "/etc/prometheus/file_sd/temporal-{{ temporal_monitoring_plan.identity.name }}.yml"
    mode: "0644"

- name: Install the alert rules
  ansible.builtin.copy:
    src: "{{ temporal_monitoring_plan.dashboards }}/rules/temporal.yaml"
    dest: "{{ temporal_monitoring_rules }}"
    mode: "0644"
    validate: promtool check rules %s
  notify: Reload Prometheus

- name: Ask Prometheus's own tool which files its config reads
  ansible.builtin.command: promtool check config /etc/prometheus/prometheus.yml
  register: temporal_monitoring_config
  changed_when: false

- name: Require that it reads the rules
  ansible.builtin.assert:
    that: ansible_check_mode or temporal_monitoring_rules in temporal_monitoring_config.stdout
    fail_msg: >-
      /etc/prometheus/prometheus.yml does not read {{ temporal_monitoring_rules }}; add rules/*.yml to its rule_files,
      and a job whose file_sd_configs name file_sd/*.yml
    quiet: true
