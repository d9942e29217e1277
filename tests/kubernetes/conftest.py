import pytest
from kubernetes.config import kube_config

from temporal_ops.adapters.backup.store import RCLONE
from temporal_ops.spec.cluster import DEFAULT_VERSION
from tests.backups.s3 import KEYS
from tests.kubernetes.installation import installation
from tests.rigs import cloudnativepg, images
from tests.rigs.kubernetes import NODE_ADDRESS, kubernetes_cluster


def _while_needed(fixture_name, config):
    """`task test` has one module that needs the rig, and other areas after it. The slow modules share one."""
    return "module" if config.option.markexpr == "not slow" else "session"


@pytest.fixture(scope=_while_needed)
def rig():
    with kubernetes_cluster() as cluster, pytest.MonkeyPatch.context() as patch:
        patch.setenv("KUBECONFIG", cluster.env["KUBECONFIG"])
        # The Python client reads that once, when it is imported.
        patch.setattr(kube_config, "KUBE_CONFIG_DEFAULT_LOCATION", cluster.env["KUBECONFIG"])
        servers = images.temporal(DEFAULT_VERSION)
        cluster.load([*servers, images.web_ui(), images.postgres(), images.toolkit(cluster.box.folder)])
        yield cluster


@pytest.fixture(scope=_while_needed)
def operator(rig):
    cloudnativepg.install_operator(rig)


@pytest.fixture(scope=_while_needed)
def bucket(rig):
    """Served inside the rig, where both the pods and the command reach it. Gives the settings that lead there."""
    rig.load([images.toolkit(rig.box.folder, [*images.backup_layers()[0], images.older_postgres_layer()])])
    folder = rig.box.folder / "s3" / "backups"
    folder.mkdir(parents=True)
    serve = ["serve", "s3", folder.parent, "--addr", f"{NODE_ADDRESS}:9000", "--auth-key", ",".join(KEYS.values())]
    rig.box.spawn("s3", RCLONE.path("rclone"), *serve)
    keys = {"accessKey": {"env": "TEST_S3_ID"}, "secretKey": {"env": "TEST_S3_SECRET"}}
    return {"endpoint": f"http://{NODE_ADDRESS}:9000", **keys}


@pytest.fixture
def inside(rig):
    """The test runs in the rig's network, where nothing can be fetched."""
    with rig.box.network():
        yield


@pytest.fixture
def fresh(rig, inside, tmp_path):
    """A cluster with one pod of each service, not yet applied."""
    with installation(rig, tmp_path, tmp_path.name.replace("_", "-")) as installed:
        yield installed
