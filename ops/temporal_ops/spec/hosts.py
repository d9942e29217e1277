"""Settings of the hosts target."""

from temporal_ops.spec.base import Model, SpecPath


class HostsSettings(Model):
    """systemd services on the machines of an Ansible inventory."""

    inventory: SpecPath
    """The Ansible inventory."""
