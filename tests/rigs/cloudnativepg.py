"""The real CloudNativePG operator on the Kubernetes rig, built from its Go module."""

from pathlib import Path

from temporal_ops.adapters import go
from temporal_ops.adapters.cache import cached
from temporal_ops.spec.database import POSTGRES_MAJOR
from tests.rigs import images

VERSION = "1.30.2"
MODULE = "github.com/cloudnative-pg/cloudnative-pg"
OPERATOR_IMAGE = f"{images.REGISTRY}/cloudnative-pg:{VERSION}"
# The operator reads PostgreSQL's version from the tag.
POSTGRES_IMAGE = f"{images.REGISTRY}/cloudnative-pg/postgresql:{POSTGRES_MAJOR}"


def _build(folder):
    go.run(["mod", "init", "rig"], cwd=folder)
    go.run(["get", f"{MODULE}/cmd/manager@v{VERSION}"], cwd=folder)
    go.run(["build", *go.BUILD_FLAGS, "-o", "manager", f"{MODULE}/cmd/manager"], cwd=folder)
    source = Path(go.run(["list", "-m", "-f", "{{.Dir}}", MODULE], cwd=folder).strip())
    (folder / "operator.yaml").write_text((source / "releases" / f"cnpg-{VERSION}.yaml").read_text())


def install_operator(cluster):
    built = cached(f"rig-cloudnative-pg-{VERSION}", "Building CloudNativePG (once; about three minutes)", _build)
    manager = images.files_layer("manager", dict.fromkeys(["/manager", "/operator/manager_amd64"], built / "manager"))
    layers, programs = images.postgres_layers()
    user = images.files_layer("user", {"/etc/passwd": "postgres:x:26:26::/var/lib/postgresql:/bin/sh\n"})
    cluster.load(
        [
            images.Image(OPERATOR_IMAGE, [manager], {"Entrypoint": ["/manager"]}),
            images.Image(POSTGRES_IMAGE, [*layers, user], {"Env": [f"PATH={programs}:{images.SYSTEM_PATH}"]}),
        ]
    )
    manifest = (built / "operator.yaml").read_text()
    manifest = manifest.replace(f"ghcr.io/cloudnative-pg/cloudnative-pg:{VERSION}", OPERATOR_IMAGE)
    manifest = manifest.replace("imagePullPolicy: Always", "imagePullPolicy: Never")
    cluster.run("kubectl", "apply", "--server-side", "-f", "-", stdin=manifest)
    cluster.run("kubectl", "--namespace", "cnpg-system", "rollout", "status", "deployment", "--timeout", "600s")
