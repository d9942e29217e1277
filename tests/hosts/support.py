"""A cluster on the systemd rig, driven through the command line and through plain ansible-playbook."""

import functools
import http.server
import json
import os
import re
import subprocess
import sys
import tarfile
import threading
from contextlib import contextmanager
from datetime import timedelta
from hashlib import sha256
from pathlib import Path

import yaml
from cryptography import x509
from temporalio.runtime import Runtime, TelemetryConfig

from temporal_ops.adapters import command, pki, server, temporal
from temporal_ops.adapters.cache import cached
from temporal_ops.adapters.waiting import wait_until
from temporal_ops.core.endpoints import ClientTls, Endpoints
from temporal_ops.errors import Unreachable
from temporal_ops.flows.check import load_spec
from temporal_ops.targets.hosts.playbook import COLLECTION, link_collection
from temporal_ops.targets.hosts.programs import PATRONI, controller_postgres
from temporal_ops.targets.hosts.secrets import ClusterSecrets
from tests.rigs.images import PYTHON_VERSION, wheelhouse
from tests.rigs.systemd import CONTROLLER, systemd_hosts
from tests.support.cluster import COMMAND, merged

BIN = Path(sys.executable).parent
PACKAGES = (
    "python3-venv",
    "python3-packaging",
    "etcd-server",
    "haproxy",
    "prometheus",
    "postgresql",
    "ca-certificates",
)


def wheels_with_patroni():
    toolkit = wheelhouse()

    def download(folder):
        pip = [sys.executable, "-m", "pip"]
        # Published as source only, and pure Python.
        command.run([*pip, "wheel", "--no-deps", "--wheel-dir", folder, "python-etcd", "ydiff<1.5"])
        options = ["--only-binary", ":all:", "--python-version", PYTHON_VERSION, "--find-links", folder]
        command.run([*pip, "download", "--dest", folder, *options, PATRONI, *toolkit.glob("*.whl")])

    return cached(f"{toolkit.name}-patroni", "Fetching Patroni", download)


class HostsCluster:
    def __init__(self, hosts, groups, **spec):
        """`groups` maps each inventory group to its hosts' own variables, by host name."""
        self.hosts = hosts
        self.box = next(iter(hosts.values())).box
        self.folder = self.box.folder / "site"
        self.folder.mkdir(exist_ok=True)
        self.file = self.folder / "cluster.yaml"
        self.secrets = self.folder / ".temporal-ops" / "shop"
        link_collection(self.folder / "collections")
        self.env = {
            # Without Ansible's usual compression, which only costs time on one machine.
            "ANSIBLE_SSH_ARGS": "-o ControlMaster=auto -o ControlPersist=600s -o ServerAliveInterval=10",
            "ANSIBLE_SSH_CONTROL_PATH_DIR": str(self.box.folder / "ssh"),
            "ANSIBLE_TIMEOUT": "60",
            "ANSIBLE_COLLECTIONS_PATH": str(self.folder / "collections"),
            "ANSIBLE_PIPELINING": "true",
            "LC_ALL": "C.UTF-8",
        }
        self.write_inventory(groups)
        settings = {
            "inventory": "inventory.yml",
            "server": {"source": "build"},
            "postgres": {"source": "controller"},
            "wheels": str(wheelhouse()),
        }
        self.document = {"name": "shop", "target": {"hosts": settings}, "cluster": {"shards": 16}, "backup": "none"}
        self.edit(**spec)

    def write_inventory(self, groups):
        inventory = {
            group: {"hosts": {name: self.hosts[name].variables | own for name, own in members.items()}}
            for group, members in groups.items()
        }
        (self.folder / "inventory.yml").write_text(yaml.safe_dump(inventory))

    def edit(self, **changes):
        self.document = merged(self.document, changes)
        self.file.write_text(yaml.safe_dump(self.document, allow_unicode=True, sort_keys=False))
        return self

    @contextmanager
    def edited(self, **changes):
        """The spec is changed only for a while."""
        before = self.document
        try:
            yield self.edit(**changes)
        finally:
            self.document = before
            self.edit()

    @property
    def spec(self):
        return load_spec(self.file)

    def run(self, *arguments, expect=0):
        return self._in_box(COMMAND, *arguments, expect=expect)

    def json(self, *arguments, expect=0):
        return json.loads(self.run(*arguments, "--json", expect=expect).stdout)

    def apply(self, **changes):
        """The kinds of the steps that it took."""
        return [step["kind"] for step in self.edit(**changes).json("apply", "--yes")["steps"]]

    def playbook(self, name, *options, variables=None, expect=0):
        """Plain ansible-playbook, with the rendered variables unless a file is given."""
        if variables is None:
            self.run("render", "--out", "rendered")
            variables = "rendered/variables.yml"
        arguments = [f"{COLLECTION}.{name}", "-i", "inventory.yml", "-e", f"@{variables}", *options]
        return self._in_box(BIN / "ansible-playbook", *arguments, expect=expect).stdout

    async def client(self):
        """With a worker's own certificate; through the balancer, if there is one."""
        self.run("client-certificate", "workers", "--out", "workers")
        files = (self.folder / "workers" / name for name in ("ca.crt", "client.crt", "client.key"))
        address = self.spec.target.hosts.frontend or f"{self.hosts['h1'].address}:7233"
        options = temporal.connect_options(Endpoints(address, ClientTls(*files, "frontend.shop")))
        with self.box.network():
            return await temporal.connect(options | {"runtime": Runtime(telemetry=TelemetryConfig())})

    def pids(self, unit="temporal-server"):
        """On the hosts where it runs."""
        found = {name: host.shell(f"systemctl show --value -p MainPID {unit}") for name, host in self.hosts.items()}
        return {name: pid for name, pid in found.items() if pid != "0"}

    def fetch(self, name, url):
        """A page, as the host `name` gets it."""
        script = f"import urllib.request; print(urllib.request.urlopen({url!r}, timeout=60).read().decode())"
        try:
            return self.hosts[name].shell("python3 -", stdin=script)
        except command.CommandFailed as failure:
            raise Unreachable(str(failure)) from None

    def metrics(self, name, port):
        return self.fetch(name, f"http://{self.hosts[name].address}:{port}/metrics")

    def wait_for_metric(self, name, port, pattern):
        wait_until(lambda: re.search(pattern, self.metrics(name, port), re.MULTILINE), f"{pattern} on {name}", 600)

    def wait_for_one_ring(self, names):
        """Each host owns some of the shards and no shard has two owners, as it would in two rings."""

        def shared_out():
            gauges = [re.findall(r"^numshards_gauge\S* (\d+)$", self.metrics(name, 9232), re.M) for name in names]
            owned = [sum(map(int, values)) for values in gauges]
            return all(owned) and sum(owned) == self.document["cluster"]["shards"]

        wait_until(shared_out, "the hosts to share the shards", 600)

    def handshake(self, caller, name, port, link, certificate):
        """From one host to another's port. Returns the served certificate's serial number."""
        script = f"""
import socket, ssl
tls = ssl.create_default_context(cafile="/etc/temporal/authorities/{link}-ca.crt")
# Under TLS 1.2 a refusal comes within the handshake.
tls.maximum_version = ssl.TLSVersion.TLSv1_2
tls.set_alpn_protocols(["h2"])
if {bool(certificate)}:
    tls.load_cert_chain("{Path("/etc/temporal", certificate or "")}")
peer = tls.wrap_socket(socket.create_connection(("{self.hosts[name].address}", {port})), server_hostname="{link}.shop")
print(peer.getpeercert()["serialNumber"])
"""
        return self.hosts[caller].shell("python3 -", stdin=script)

    def served_serial(self, name):
        return self.handshake(name, name, 7233, "frontend", "server/frontend.pem")

    def age_certificate(self, link, name):
        """Put one in the controller's folder that is about to expire."""
        file = self.secrets / "certificates" / f"{link}-{name}.pem"
        extensions = x509.load_pem_x509_certificate(file.read_bytes()).extensions
        hosts = [str(each.value) for each in extensions.get_extension_for_class(x509.SubjectAlternativeName).value]
        pair = pki.issue(ClusterSecrets(self.spec).authority(link), name, hosts, lifetime=timedelta(minutes=10))
        file.write_text(pair.certificate + pair.key)

    def _in_box(self, *arguments, expect):
        done = subprocess.run(
            self.box.command(*arguments),
            cwd=self.folder,
            env={**os.environ, **self.env},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        assert "Traceback" not in done.stderr, done.stderr
        assert done.returncode == expect, f"exit {done.returncode}\n{done.stdout[-4000:]}\n{done.stderr[-4000:]}"
        return done


@contextmanager
def hosts_cluster(groups, more_hosts=(), **spec):
    """A cluster that is not yet applied, on freshly booted hosts."""
    names = sorted({*more_hosts, *(name for members in groups.values() for name in members)})
    with systemd_hosts(names, PACKAGES) as hosts:
        cluster = HostsCluster(hosts, groups, **spec)
        # Nothing can be fetched from inside the box.
        controller_postgres().archive()
        server.server_folder(cluster.spec.cluster.version)
        server.ui_binary()
        yield cluster


def changed_counts(output):
    """From a play's recap, by host."""
    return {host: int(count) for host, count in re.findall(r"^(\S+) +: ok=\d+ +changed=(\d+)", output, re.MULTILINE)}


@contextmanager
def release_mirror(box):
    """Serves a folder to the rig's hosts. Yields the folder and its address."""
    folder = box.folder / "mirror"
    folder.mkdir()
    with box.network():
        handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
        site = http.server.ThreadingHTTPServer((CONTROLLER, 0), handler)
    with site:
        threading.Thread(target=site.serve_forever).start()
        try:
            yield folder, f"http://{CONTROLLER}:{site.server_port}"
        finally:
            site.shutdown()


def publish_release(mirror, version):
    """The server and the UI, laid out as their projects' release pages are."""
    programs = server.server_folder(version)
    ui = f"ui-server_{server.UI_VERSION}"
    binaries = {name: programs / name for name in (server.SERVER, server.SCHEMA_TOOL)}
    _publish(mirror / f"v{version}", f"temporal_{version}", "checksums.txt", binaries)
    _publish(mirror / f"v{server.UI_VERSION}", ui, f"{ui}_checksums.txt", {"ui-server": server.ui_binary()})


def _publish(folder, stem, checksums, files):
    folder.mkdir(exist_ok=True)
    archive = folder / f"{stem}_linux_amd64.tar.gz"
    with tarfile.open(archive, "w:gz", compresslevel=0) as packed:
        for name, path in files.items():
            packed.add(path, name)
    other_platform = f"{'0' * 64}  {stem}_darwin_arm64.tar.gz\n"
    (folder / checksums).write_text(f"{other_platform}{sha256(archive.read_bytes()).hexdigest()}  {archive.name}\n")
