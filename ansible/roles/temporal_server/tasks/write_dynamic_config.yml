---
- name: Write the dynamic config
  ansible.builtin.copy:
    # JSON is YAML too, and leaves no doubt about which values are text.
    content: "{{ temporal_whole_dynamic_config | to_nice_json(indent=2, ensure_ascii=false) }}\n"
    dest: /etc/temporal/server/dynamic-config.yaml
    mode: "0644"
    validate: sh {{ temporal_server_scripts }}/approve.sh dynamic-config %s
