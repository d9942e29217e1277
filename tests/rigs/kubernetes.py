"""A real one-node Kubernetes inside a sealed box. It enforces no NetworkPolicy and has no Ingress controller."""

import json
import os
from contextlib import contextmanager
from pathlib import Path

from tenacity import retry, retry_if_exception_type, stop_after_delay, wait_fixed

from temporal_ops.adapters.command import CommandFailed
from temporal_ops.adapters.conda import CondaProgram
from temporal_ops.adapters.helm import HELM
from tests.rigs import images
from tests.rigs.box import require, sealed_box

KUBERNETES = CondaProgram(
    "kubernetes",
    ("kubernetes-server 1.34.*", "kubernetes-node 1.34.*", "kubernetes-client 1.34.*", "etcd 3.4.*", "coredns"),
)
CONTEXT = "kubernetes-super-admin@kubernetes"
NODE_ADDRESS = "10.200.0.1"
SPARE_VOLUMES = 32
CONTAINERD_CONFIG = """
version = 2
root = "{folder}/containerd"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{pause}"
restrict_oom_score_adj = true
cni = {{bin_dir = "/usr/lib/cni", conf_dir = "{folder}/cni"}}
"""


class Kubernetes:
    def __init__(self, box):
        self.box = box
        programs = [KUBERNETES.path("kubectl").parent, HELM.path("helm").parent]
        self.env = {
            "KUBECONFIG": str(box.folder / "super-admin.conf"),
            "KUBECACHEDIR": str(box.folder / "kubectl-cache"),
            "PATH": os.pathsep.join([*map(str, programs), os.environ["PATH"]]),
            "NO_PROXY": "*",
            "no_proxy": "*",
        }

    def run(self, *arguments, **options):
        return self.box.run(*arguments, env=self.env, **options)

    def apply(self, *objects):
        listed = {"apiVersion": "v1", "kind": "List", "items": objects}
        self.run("kubectl", "apply", "--server-side", "-f", "-", stdin=json.dumps(listed))

    def load(self, stand_ins):
        images.load(stand_ins, self.box.command("ctr", "-n", "k8s.io", "images", "import", "-"))

    def create_namespace(self, name):
        """One that admits only pods which meet the restricted Pod Security profile."""
        labels = {"pod-security.kubernetes.io/enforce": "restricted"}
        self.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}})

    def add_volumes(self, count):
        """Nothing provisions volumes here, so a default class binds claims to folders made beforehand."""
        default = {"storageclass.kubernetes.io/is-default-class": "true"}
        storage_class = {
            "apiVersion": "storage.k8s.io/v1",
            "kind": "StorageClass",
            "metadata": {"name": "local", "annotations": default},
            "provisioner": "kubernetes.io/no-provisioner",
            "volumeBindingMode": "WaitForFirstConsumer",
        }
        self.apply(storage_class, *(self._volume() for _ in range(count)))

    def _volume(self):
        folder = self.box.folder / "volumes" / os.urandom(4).hex()
        folder.mkdir(parents=True)
        node = {"key": "kubernetes.io/hostname", "operator": "In", "values": [self.box.name]}
        return {
            "apiVersion": "v1",
            "kind": "PersistentVolume",
            "metadata": {"name": folder.name},
            "spec": {
                "storageClassName": "local",
                "capacity": {"storage": "1Ti"},
                "accessModes": ["ReadWriteOnce"],
                "local": {"path": str(folder)},
                "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [node]}]}},
            },
        }

    @retry(retry=retry_if_exception_type(CommandFailed), stop=stop_after_delay(120), wait=wait_fixed(0.3), reraise=True)
    def wait_for_containerd(self):
        self.run("ctr", "version")


@contextmanager
def kubernetes_cluster():
    """A running cluster with no images but the pause image."""
    require(containerd="containerd", runc="runc", iptables="iptables", conntrack="conntrack", sysctl="procps")
    require(**{"/usr/lib/cni/bridge": "containernetworking-plugins"})
    with sealed_box("k8s") as box:
        cluster = Kubernetes(box)
        # On a busy machine the whole box would otherwise get the CPU share of a single process.
        box.shell("echo 8192 >/sys/fs/cgroup/cpu/cpu.shares")
        (box.folder / "cni").mkdir()
        (box.folder / "containerd.toml").write_text(CONTAINERD_CONFIG.format(folder=box.folder, pause=images.PAUSE))
        box.spawn("containerd", "containerd", "--config", "containerd.toml")
        script = Path(__file__).with_name("kubernetes.sh")
        cluster.wait_for_containerd()
        cluster.load([images.pause()])
        cluster.run("bash", script, NODE_ADDRESS, cwd=box.folder)
        cluster.add_volumes(SPARE_VOLUMES)
        yield cluster
