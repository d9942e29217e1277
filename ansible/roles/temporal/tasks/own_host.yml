---
- name: Read the host's state
  temporal_ops.hosts.host_state:

- name: Require that the host is not another cluster's
  ansible.builtin.assert:
    that: ansible_facts.temporal_host.identity.name | default(temporal_name) == temporal_name
    fail_msg: "{{ inventory_hostname }} belongs to the cluster {{ ansible_facts.temporal_host.identity.name | default('') }}"
    quiet: true
  tags: [guard]
