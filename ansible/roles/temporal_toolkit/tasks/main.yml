---
- name: Claim the host
  ansible.builtin.include_role:
    name: temporal_ops.hosts.temporal
    tasks_from: claim

- name: Unpack the programs that the host lacks
  ansible.builtin.include_role:
    name: temporal_ops.hosts.temporal
    tasks_from: program
  loop: "{{ temporal_me.missingPrograms }}"
  loop_control:
    loop_var: temporal_program
    label: "{{ temporal_program.folder }}"

- name: Install the toolkit
  ansible.builtin.include_tasks: install.yml
  when: temporal_me.toolkit.id != ansible_facts.temporal_host.programs['/opt/temporal/toolkit'] | default('')

- name: Give the toolkit the passwords that it needs here
  ansible.builtin.copy:
    content: "{{ temporal_secrets | dict2items | selectattr('key', 'match', '.*[.]password$') | items2dict | to_json }}"
    dest: /etc/temporal/passwords.json
    mode: "0600"
  no_log: true
  diff: false
