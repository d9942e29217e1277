---
- name: Look at the host
  ansible.builtin.import_tasks: own_host.yml

- name: Require a confirmation and a stopped cluster
  ansible.builtin.assert:
    that:
      - temporal_confirm_delete | default('') == temporal_name
      - ansible_facts.temporal_host.units.values() | selectattr('pid', 'gt', 0) | length == 0
    fail_msg: stop the cluster first, and confirm with -e temporal_confirm_delete={{ temporal_name }}
    quiet: true
  tags: [guard]

- name: Delete the data, then the settings
  ansible.builtin.file:
    path: "{{ item }}"
    state: absent
  loop: "{{ temporal_data_folders + temporal_unit_files + ['/etc/temporal'] }}"
  vars:
    temporal_data_folders: [/var/lib/temporal-postgres, /var/lib/temporal-etcd, /var/cache/temporal-verifier]
    temporal_unit_names: "{{ ansible_facts.temporal_host.units | map('splitext') | map('first') }}"
    temporal_unit_files: "{{ ['/etc/systemd/system/'] | product(temporal_unit_names, ['.service', '.timer']) | map('join') }}"
