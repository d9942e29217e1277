---
- name: Read the host's state
  temporal_ops.hosts.host_state:

- name: Describe the host for the toolkit
  ansible.builtin.set_fact:
    temporal_machine:
      name: "{{ inventory_hostname }}"
      groups: "{{ group_names }}"
      connectsTo: "{{ ansible_host | default(inventory_hostname) }}"
      chosenAddress: "{{ temporal_address }}"
      chosenServices: "{{ temporal_services }}"
      chosenVerifier: "{{ temporal_verifier }}"
      state: "{{ ansible_facts.temporal_host | default(none) }}"
