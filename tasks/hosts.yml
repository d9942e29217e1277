version: "3"

tasks:
  test:hosts:
    desc: Test the Ansible roles over SSH on booted systemd hosts (needs root)
    cmd: pytest tests/hosts {{.CLI_ARGS}}
