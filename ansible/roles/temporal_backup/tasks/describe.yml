---
# The agents and the exporter read this anew each time, so it restarts nothing.
- name: Write what each backup records of the cluster
  ansible.builtin.copy:
    content: "{{ temporal_plan.backup | combine(temporal_backup_state) | to_nice_json(indent=2) }}\n"
    dest: /etc/temporal/backup.json
    mode: "0644"
  vars:
    temporal_backup_state:
      version: "{{ temporal_backup_version | default(temporal_plan.cluster.version) }}"
      dynamicConfig: "{{ temporal_whole_dynamic_config }}"
