"""systemd services on plain hosts, through the Ansible collection in ansible/."""
