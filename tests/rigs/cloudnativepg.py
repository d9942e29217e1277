"""The real CloudNativePG operator and its backup plugin on the Kubernetes rig, built from their Go modules."""

import base64
import re
from pathlib import Path

from temporal_ops.adapters import go, pki
from temporal_ops.adapters.cache import cached
from temporal_ops.spec.database import POSTGRES_MAJOR
from tests.rigs import images

VERSION = "1.30.2"
MODULE = "github.com/cloudnative-pg/cloudnative-pg"
PLUGIN_VERSION = "0.15.0"
PLUGIN_MODULE = "github.com/cloudnative-pg/plugin-barman-cloud"
PLUGIN_IMAGE = f"{images.REGISTRY}/plugin-barman-cloud:{PLUGIN_VERSION}"
OPERATOR_IMAGE = f"{images.REGISTRY}/cloudnative-pg:{VERSION}"
# The operator reads PostgreSQL's version from the tag.
POSTGRES_IMAGE = f"{images.REGISTRY}/cloudnative-pg/postgresql:{POSTGRES_MAJOR}"


def _build(folder):
    # In one module, so that Kubernetes' libraries compile once.
    go.run(["mod", "init", "rig"], cwd=folder)
    go.run(["get", f"{MODULE}/cmd/manager@v{VERSION}", f"{PLUGIN_MODULE}/cmd/manager@v{PLUGIN_VERSION}"], cwd=folder)
    parts = {"operator": (MODULE, f"releases/cnpg-{VERSION}.yaml"), "plugin": (PLUGIN_MODULE, "manifest.yaml")}
    for name, (module, manifest) in parts.items():
        go.run(["build", *go.BUILD_FLAGS, "-o", name, f"{module}/cmd/manager"], cwd=folder)
        source = Path(go.run(["list", "-m", "-f", "{{.Dir}}", module], cwd=folder).strip())
        (folder / f"{name}.yaml").write_text((source / manifest).read_text())


def _built():
    return cached(
        f"rig-cloudnative-pg-{VERSION}-{PLUGIN_VERSION}", "Building CloudNativePG (once; some minutes)", _build
    )


def _user():
    return images.files_layer("user", {"/etc/passwd": "postgres:x:26:26::/var/lib/postgresql:/bin/sh\n"})


def _deploy(cluster, manifest):
    # A tenth of a core is too little on a busy machine.
    manifest = re.sub(r"limits:\n +cpu: 100m\n", "limits:\n", manifest)
    cluster.run("kubectl", "apply", "--server-side", "-f", "-", stdin=manifest)
    cluster.run("kubectl", "--namespace", "cnpg-system", "rollout", "status", "deployment", "--timeout", "600s")


def install_operator(cluster):
    manager = images.files_layer(
        "manager", dict.fromkeys(["/manager", "/operator/manager_amd64"], _built() / "operator")
    )
    layers, programs = images.postgres_layers()
    cluster.load(
        [
            images.Image(OPERATOR_IMAGE, [manager], {"Entrypoint": ["/manager"]}),
            images.Image(POSTGRES_IMAGE, [*layers, _user()], {"Env": [f"PATH={programs}:{images.SYSTEM_PATH}"]}),
        ]
    )
    manifest = (_built() / "operator.yaml").read_text()
    manifest = manifest.replace(f"ghcr.io/cloudnative-pg/cloudnative-pg:{VERSION}", OPERATOR_IMAGE)
    _deploy(cluster, manifest.replace("imagePullPolicy: Always", "imagePullPolicy: Never"))


def install_backup_plugin(cluster):
    """One image is both the plugin and its sidecar. Our own certificates stand in for cert-manager's."""
    layers, programs = images.backup_layers()
    layers = [
        *images.debian().layers,
        *layers,
        _user(),
        images.files_layer("plugin", {"/manager": _built() / "plugin"}),
    ]
    environment = [f"PATH={programs}:{images.SYSTEM_PATH}", "AWS_EC2_METADATA_DISABLED=true"]
    cluster.load([images.Image(PLUGIN_IMAGE, layers, {"Entrypoint": ["/manager"], "Env": environment})])
    for role in ("server", "client"):
        # Each side trusts the other's very certificate, and is shown only one whose issuer has that same name.
        pair = pki.issue(pki.new_authority(role), role, ["barman-cloud"])
        metadata = {"name": f"barman-cloud-{role}-tls", "namespace": "cnpg-system"}
        content = {"tls.crt": pair.certificate, "tls.key": pair.key}
        cluster.apply(
            {
                "apiVersion": "v1",
                "kind": "Secret",
                "metadata": metadata,
                "type": "kubernetes.io/tls",
                "stringData": content,
            }
        )
    manifest = (_built() / "plugin.yaml").read_text().partition("apiVersion: cert-manager.io")[0]
    manifest = re.sub(r"image: \S+-testing:main", f"image: {PLUGIN_IMAGE}", manifest)
    sidecar = base64.b64encode(PLUGIN_IMAGE.encode()).decode()
    _deploy(cluster, re.sub(r"SIDECAR_IMAGE: \|\n(    \S+\n)+", f"SIDECAR_IMAGE: {sidecar}\n", manifest))
