---
temporal_monitoring_plan: "{{ hostvars[groups.temporal_servers[0]].temporal_plan }}"
temporal_monitoring_rules: /etc/prometheus/rules/temporal.yml

# The boards and the rules select by these labels.
temporal_monitoring_targets:
  - targets: "{{ temporal_monitoring_plan.metrics.servers }}"
    labels: {job: temporal-server, temporal_cluster: "{{ temporal_monitoring_plan.identity.name }}"}
  - targets: "{{ temporal_monitoring_plan.metrics.exporters }}"
    labels: {job: temporal-ops-exporter, temporal_cluster: "{{ temporal_monitoring_plan.identity.name }}"}
