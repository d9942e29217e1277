"""Debian hosts that boot systemd and answer SSH, on a bridge inside a sealed box."""

import shlex
from contextlib import contextmanager
from pathlib import Path

from tenacity import retry, retry_if_exception_type, stop_after_delay, wait_fixed

from temporal_ops.adapters.command import CommandFailed
from tests.rigs.box import require, sealed_box
from tests.rigs.rootfs import apt_repository, root_filesystem

SCRIPT = Path(__file__).with_name("systemd_host.sh")
NETWORK = "10.202.0"
CONTROLLER = f"{NETWORK}.1"
# Only what Ansible itself needs, so that the roles have to install the rest.
BASE_PACKAGES = ("systemd", "systemd-sysv", "dbus", "openssh-server", "python3", "python3-apt", "sudo", "iproute2")
SSH_OPTIONS = "-F none -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null -o LogLevel=error"


class Host:
    def __init__(self, box, name, address, root, repository):
        self.box, self.name, self.address = box, name, address
        self._root, self._repository = root, repository
        self._machine = None

    @property
    def variables(self):
        """Its entry in an inventory."""
        return {
            "ansible_host": self.address,
            "ansible_user": "root",
            "ansible_ssh_private_key_file": str(self.box.folder / "key"),
            "ansible_ssh_common_args": SSH_OPTIONS,
        }

    def shell(self, script, stdin=""):
        ssh = ["ssh", *shlex.split(SSH_OPTIONS), "-o", "ConnectTimeout=10", "-i", self.box.folder / "key"]
        return self.box.run(*ssh, f"root@{self.address}", script, stdin=stdin).strip()

    def fit_fresh_disk(self):
        """While its power is off."""
        self.box.run("bash", SCRIPT, "disk", self.name, self._root, cwd=self.box.folder)

    def power_on(self):
        self._machine = self.box.spawn(self.name, "bash", SCRIPT, "boot", self.name, self._repository)

    def set_cable(self, *, plugged):
        self.box.run("ip", "link", "set", self.name, "up" if plugged else "down")

    def cut_power(self):
        self.box.run("bash", SCRIPT, "cut", self.name, cwd=self.box.folder)
        self._machine.wait(120)

    @retry(retry=retry_if_exception_type(CommandFailed), stop=stop_after_delay(180), wait=wait_fixed(0.5), reraise=True)
    def wait_until_booted(self):
        self.shell("systemctl is-active multi-user.target")


@contextmanager
def systemd_hosts(names, offered_packages):
    """Booted hosts by name, whose apt offers `offered_packages`. Controllers run in their `box`."""
    require(systemd_nspawn="systemd-container", ssh="openssh-client", pgrep="procps")
    root = root_filesystem(*BASE_PACKAGES)
    repository = apt_repository(root, *offered_packages)
    with sealed_box("hosts") as box:
        box.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", box.folder / "key")
        box.shell(f"ip link add hosts type bridge; ip address add {CONTROLLER}/24 dev hosts; ip link set hosts up")
        hosts = {
            name: Host(box, name, f"{NETWORK}.{number}", root, repository) for number, name in enumerate(names, 11)
        }
        for host in hosts.values():
            box.run("bash", SCRIPT, "connect", host.name, host.address, cwd=box.folder)
            host.fit_fresh_disk()
            host.power_on()
        for host in hosts.values():
            host.wait_until_booted()
        yield hosts
