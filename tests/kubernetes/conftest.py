import pytest
from kubernetes.config import kube_config

from temporal_ops.spec.cluster import DEFAULT_VERSION
from tests.kubernetes.installation import installation
from tests.rigs import images
from tests.rigs.kubernetes import kubernetes_cluster


@pytest.fixture(scope="module")
def rig():
    with kubernetes_cluster() as cluster, pytest.MonkeyPatch.context() as patch:
        # The client reads KUBECONFIG once, when it is imported.
        patch.setattr(kube_config, "KUBE_CONFIG_DEFAULT_LOCATION", cluster.env["KUBECONFIG"])
        servers = images.temporal(DEFAULT_VERSION)
        cluster.load([*servers, images.web_ui(), images.postgres(), images.toolkit(cluster.box.folder)])
        yield cluster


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
