---
# A standby that was cloned before backups were on has named an archive of its own. After a failover its WAL would go
# there, where no backup could replay it.
- name: Read the name of this member's archive
  ansible.builtin.shell: |
    cd {{ temporal_postgres_data }}
    if [ -e standby.signal ]; then echo standby; else echo leader; fi
    cat {{ temporal_archive_file }}
  register: temporal_backup_member
  check_mode: false
  changed_when: false
  # An archiver names none until it has reached the store.
  failed_when: false

- name: Give the standbys the leader's archive
  ansible.builtin.copy:
    content: "{{ temporal_backup_archive[0] }}"
    dest: "{{ temporal_postgres_data }}/{{ temporal_archive_file }}"
    owner: temporal-postgres
    group: temporal-postgres
    mode: "0600"
  when:
    - temporal_backup_archive | length == 1
    - temporal_backup_member.stdout_lines[:1] == ['standby']
    - temporal_backup_member.stdout_lines[1:] != temporal_backup_archive
  vars:
    temporal_backup_members: "{{ temporal_plan.databases | map('extract', hostvars, ['temporal_backup_member', 'stdout_lines']) }}"
    temporal_backup_archive: "{{ temporal_backup_members | select('contains', 'leader') | flatten | reject('eq', 'leader') }}"
