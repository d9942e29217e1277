---
- name: Say what would be installed
  ansible.builtin.debug:
    msg: Would install temporal-ops in /opt/temporal/toolkit
  changed_when: true
  when: ansible_check_mode

- name: Install the toolkit in its own environment
  when: not ansible_check_mode
  block:
    # A host that has them needs no apt mirror.
    - name: Look for Python's tools for environments
      ansible.builtin.command: /usr/bin/python3 -c "import ensurepip, packaging"
      register: temporal_toolkit_python
      changed_when: false
      failed_when: false

    - name: Install Python's tools for environments
      ansible.builtin.apt:
        name: [python3-venv, python3-packaging]
        install_recommends: false
        update_cache: true
      when: temporal_toolkit_python.rc != 0

    - name: Install the controller's toolkit and what it needs
      ansible.builtin.pip:
        name: "{{ temporal_me.toolkit.requirements }}"
        virtualenv: /opt/temporal/toolkit
        virtualenv_command: /usr/bin/python3 -m venv
        # Python compiles the few modules that are used when it first imports them.
        extra_args: "--no-compile {{ temporal_me.toolkit.pipOptions | join(' ') }}"
        umask: "0022"

    - name: Put the command on the path
      ansible.builtin.file:
        src: /opt/temporal/toolkit/bin/temporal-ops
        dest: /usr/local/bin/temporal-ops
        state: link

    - name: Mark the environment complete
      ansible.builtin.copy:
        content: "{{ temporal_me.toolkit.id }}"
        dest: /opt/temporal/toolkit/.complete
        mode: "0644"
