---
- name: Make the cluster's folders
  ansible.builtin.file:
    path: "{{ temporal_authorities }}"
    state: directory
    mode: "0755"

- name: Mark the host as this cluster's
  ansible.builtin.copy:
    content: "{{ temporal_plan.identity | to_nice_json }}\n"
    dest: /etc/temporal/identity.json
    mode: "0644"

- name: Trust the cluster's authorities
  ansible.builtin.copy:
    content: "{{ item.value }}"
    dest: "{{ temporal_authorities }}/{{ item.key }}"
    mode: "0644"
  loop: "{{ temporal_plan.authorities | dict2items }}"
  loop_control:
    label: "{{ item.key }}"
