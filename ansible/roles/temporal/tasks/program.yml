---
# Unpacks temporal_program into its own folder, beside other versions. The folder counts once it is marked complete.
- name: Say what would be installed
  ansible.builtin.debug:
    msg: "Would install {{ temporal_program.folder }}"
  changed_when: true
  when: ansible_check_mode

- name: Install the program
  when: not ansible_check_mode
  vars:
    temporal_platform: "linux_{{ temporal_me.architecture }}"
    temporal_download: "{{ temporal_program.folder }}/download.tar.gz"
  block:
    - name: Make the folder {{ temporal_program.folder }}
      ansible.builtin.file:
        path: "{{ temporal_program.folder }}"
        state: directory
        mode: "0755"

    - name: Download the release and check its checksum
      ansible.builtin.get_url:
        url: "{{ temporal_program.urlStem }}_{{ temporal_platform }}.tar.gz"
        checksum: "sha256:{{ temporal_program.checksumsUrl }}"
        dest: "{{ temporal_download }}"
        mode: "0644"
        timeout: 60
      when: temporal_program.urlStem is not none

    - name: Unpack the program
      ansible.builtin.unarchive:
        src: "{{ temporal_program.archive or temporal_download }}"
        remote_src: "{{ temporal_program.archive is none }}"
        dest: "{{ temporal_program.folder }}"
        extra_opts: [--no-same-owner, --same-permissions]

    - name: Mark the folder complete
      ansible.builtin.copy:
        content: "{{ temporal_program.id }}"
        dest: "{{ temporal_program.folder }}/.complete"
        mode: "0644"
