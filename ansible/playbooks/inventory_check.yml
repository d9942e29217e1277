---
# Without this, an inventory that lacks the group would make every play succeed on no hosts.
- name: Read the inventory
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Require the group temporal_servers
      ansible.builtin.assert:
        that: groups.temporal_servers | default([]) | length > 0
        fail_msg: the inventory has no hosts in the group temporal_servers; list the hosts that are to run Temporal there
        quiet: true
      tags: [guard]
