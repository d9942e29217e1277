---
- name: Record what the host was converged to
  temporal_ops.hosts.host_state:
    converged: "{{ temporal_plan.converged }}"
