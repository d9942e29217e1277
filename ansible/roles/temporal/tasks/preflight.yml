---
- name: Look at the host
  ansible.builtin.import_tasks: observe.yml

- name: Have the toolkit judge the change and provide secrets and programs # noqa: run-once[task]
  ansible.builtin.command:
    cmd: temporal-ops role prepare
    stdin: "{{ temporal_prepare_request | to_json }}"
  environment:
    PATH: "{{ ansible_playbook_python | dirname }}:{{ lookup('ansible.builtin.env', 'PATH') }}"
  vars:
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
    ansible_become: false
    temporal_prepare_request:
      folder: "{{ inventory_dir | default(playbook_dir, true) }}"
      checkMode: "{{ ansible_check_mode }}"
      fromCommand: "{{ temporal_from_command | default(false) }}"
      restoring: "{{ temporal_restore_arguments is defined }}"
      members: "{{ temporal_members }}"
      machines: "{{ temporal_members | map('extract', hostvars) | selectattr('temporal_machine', 'defined') | map(attribute='temporal_machine') }}"
      monitors: "{{ groups.temporal_monitoring | default([]) }}"
      variables:
        temporal_name: "{{ temporal_name }}"
        temporal_cluster: "{{ temporal_cluster }}"
        temporal_hosts: "{{ temporal_hosts }}"
        temporal_backup: "{{ temporal_backup }}"
        temporal_database: "{{ temporal_database }}"
        temporal_namespaces: "{{ temporal_namespaces }}"
        temporal_dynamic_config: "{{ temporal_dynamic_config }}"
  delegate_to: localhost
  run_once: true
  check_mode: false
  changed_when: false
  # The answer holds secrets, so a refusal is shown by the next task.
  failed_when: false
  no_log: true
  register: temporal_prepared

- name: Stop if the toolkit objects # noqa: run-once[task]
  ansible.builtin.fail:
    msg: "{{ temporal_prepared.stderr or 'the controller has no temporal-ops command; install it beside Ansible' }}"
  when: temporal_prepared.rc | default(1) != 0
  run_once: true
  tags: [guard]

- name: Keep the plan and this host's secrets
  ansible.builtin.set_fact:
    temporal_plan: "{{ (temporal_prepared.stdout | from_json).plan }}"
    temporal_secrets: "{{ (temporal_prepared.stdout | from_json).secrets[inventory_hostname] }}"
  no_log: true

- name: Sort the hosts into those that serve now, which change one at a time, and the rest
  ansible.builtin.group_by:
    key: "temporal_{{ item }}_{{ 'up' if ansible_facts.temporal_host.units['temporal-' ~ item].state | default('') == 'running' else 'down' }}"
  loop: [server, postgres]
  changed_when: false
