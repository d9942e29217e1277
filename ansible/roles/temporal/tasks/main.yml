---
- name: Check the settings against the hosts, once in a run
  ansible.builtin.include_tasks: preflight.yml
  when: temporal_plan is not defined and inventory_hostname in temporal_members
