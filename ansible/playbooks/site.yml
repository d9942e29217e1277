---
# Installs or changes a cluster. Stopped services start together; running ones change one host at a time.
- name: Check the hosts and install the programs
  ansible.builtin.import_playbook: install.yml

- name: Start PostgreSQL
  hosts: temporal_database:&temporal_postgres_down
  become: true
  gather_facts: false
  any_errors_fatal: true
  roles:
    - temporal_ops.hosts.temporal_postgres

- name: Update PostgreSQL
  hosts: temporal_database:&temporal_postgres_up
  serial: 1
  become: true
  gather_facts: false
  any_errors_fatal: true
  roles:
    - temporal_ops.hosts.temporal_postgres

- name: Set up the databases and their schemas
  hosts: temporal_servers:temporal_database
  become: true
  gather_facts: false
  any_errors_fatal: true
  tasks:
    - name: Make the databases
      ansible.builtin.include_role:
        name: temporal_ops.hosts.temporal_postgres
        tasks_from: databases
      when: inventory_hostname in temporal_plan.databases[:1]

    - name: Route to the leader
      ansible.builtin.include_role:
        name: temporal_ops.hosts.temporal_postgres
        tasks_from: proxy
      when: "'temporal-proxy' in temporal_plan.hosts[inventory_hostname].units"

    - name: Migrate the schemas, from one host
      ansible.builtin.include_role:
        name: temporal_ops.hosts.temporal_server
        tasks_from: schema
      when: inventory_hostname == temporal_plan.servers[0]

- name: Start the servers
  hosts: temporal_servers:&temporal_server_down
  become: true
  gather_facts: false
  any_errors_fatal: true
  roles:
    - temporal_ops.hosts.temporal_server

- name: Update the server
  hosts: temporal_servers:&temporal_server_up
  serial: 1
  become: true
  gather_facts: false
  any_errors_fatal: true
  roles:
    - temporal_ops.hosts.temporal_server

- name: Set up namespaces, backups, the UI and the exporter
  hosts: temporal_servers:temporal_database
  become: true
  gather_facts: false
  any_errors_fatal: true
  tasks:
    - name: Set up the namespaces, from one host
      ansible.builtin.include_role:
        name: temporal_ops.hosts.temporal_server
        tasks_from: conclude
      when: inventory_hostname == temporal_plan.frontends[0]

    - name: Describe the cluster for its backups
      ansible.builtin.include_role:
        name: temporal_ops.hosts.temporal_backup
        tasks_from: describe
      when: temporal_plan.backup is not none

    - name: Schedule backups
      ansible.builtin.include_role:
        name: temporal_ops.hosts.temporal_backup
      when: "'temporal-backup' in temporal_plan.hosts[inventory_hostname].units"

    - name: Schedule their verification
      ansible.builtin.include_role:
        name: temporal_ops.hosts.temporal_backup
        tasks_from: verifier
      when: "'temporal-verifier.timer' in temporal_plan.hosts[inventory_hostname].units"

    - name: Run the UI
      ansible.builtin.include_role:
        name: temporal_ops.hosts.temporal_ui
      when: "'temporal-ui' in temporal_plan.hosts[inventory_hostname].units"

    - name: Run the exporter
      ansible.builtin.include_role:
        name: temporal_ops.hosts.temporal_toolkit
        tasks_from: exporter
      when: "'temporal-exporter' in temporal_plan.hosts[inventory_hostname].units"

    - name: Remove the services that no longer belong here
      ansible.builtin.include_role:
        name: temporal_ops.hosts.temporal
        tasks_from: retire
      loop: [verifier.timer, backup, archiver, exporter, ui, server, proxy]
      loop_control:
        loop_var: temporal_retired
      when: "'temporal-' ~ temporal_retired in ansible_facts.temporal_host.units | difference(temporal_plan.hosts[inventory_hostname].units)"

- name: Provision Prometheus and Grafana
  hosts: temporal_monitoring
  become: true
  gather_facts: false
  any_errors_fatal: true
  roles:
    - temporal_ops.hosts.temporal_monitoring

- name: Record the result
  hosts: temporal_servers:temporal_database
  become: true
  gather_facts: false
  any_errors_fatal: true
  tasks:
    - name: Record the result
      ansible.builtin.include_role:
        name: temporal_ops.hosts.temporal
        tasks_from: record
