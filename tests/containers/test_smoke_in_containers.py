"""PostgreSQL, the server and the image built from the real Dockerfile, each in a container."""

import shutil

import pytest
from testcontainers.community.postgres import PostgresContainer
from testcontainers.core.container import DockerContainer
from testcontainers.core.network import Network

from temporal_ops import assets
from temporal_ops.adapters.files import to_yaml
from temporal_ops.core.dynamic_config import wanted_config
from temporal_ops.core.wiring import Wiring
from temporal_ops.spec.database import POSTGRES_MAJOR
from temporal_ops.spec.model import Spec
from tests.rigs.images import OLDER_POSTGRES

pytestmark = pytest.mark.slow
PASSWORD = "only-for-this-test"
DATABASE = {"host": "postgres", "password": {"env": "PASSWORD"}, "tls": "disable"}
SPEC = {"name": "containers", "cluster": {"shards": 4}, "database": {"external": DATABASE}}
WIRING = {
    "bindOn": "0.0.0.0",
    "ports": {},
    "frontendAddress": "temporal:7233",
    "database": {"host": "postgres", "port": 5432, "user": "temporal", "databases": {}, "tls": "disable"},
    "dynamicConfigFile": "/config/dynamic.yaml",
}


def finish(container):
    """Run a container to its end, and return its output."""
    with container:
        code = container.get_wrapped_container().wait(timeout=800)["StatusCode"]
        output = b"".join(container.get_logs()).decode()
    assert code == 0, output
    return output


@pytest.fixture
def config(tmp_path):
    folder = tmp_path / "config"
    folder.mkdir()
    for shared in (assets.SERVER_TEMPLATE, assets.SCHEMA_SCRIPT):
        shutil.copy(shared, folder)
    (folder / "cluster.yaml").write_text(to_yaml(SPEC))
    (folder / "dynamic.yaml").write_text(to_yaml(wanted_config(Spec.model_validate(SPEC))))
    return folder


def test_the_image_runs_as_a_user_and_ships_the_charts(engine):
    bundle = "$(python3 -c 'from temporal_ops import assets; print(assets.bundle())')"
    script = f"id -u && ls {bundle}/helm && temporal-ops backup-agent fetch {OLDER_POSTGRES}"
    output = finish(DockerContainer(engine.toolkit, command=["-c", script], entrypoint="sh"))
    assert output.split() == ["1000", "postgres", "temporal"]


def test_smoke_passes(engine, config):
    cluster = Spec.model_validate(SPEC).cluster
    database = PostgresContainer(
        f"{engine.registry}/library/postgres:{POSTGRES_MAJOR}",
        username="temporal",
        password=PASSWORD,
        dbname="temporal",
        driver=None,
    )

    def container(image, command, entrypoint=None, **environment):
        made = DockerContainer(image, command=command, entrypoint=entrypoint).with_network(network)
        return made.with_volume_mapping(config, "/config").with_envs(**environment)

    with Network() as network, database.with_network(network).with_network_aliases("postgres"):
        assert database.exec(["createdb", "--username", "temporal", "temporal_visibility"]).exit_code == 0
        login = {"SQL_HOST": "postgres", "SQL_PORT": "5432", "SQL_USER": "temporal", "SQL_PASSWORD": PASSWORD}
        names = {"MAIN_DATABASE": "temporal", "VISIBILITY_DATABASE": "temporal_visibility"}
        tools = f"{engine.registry}/temporalio/admin-tools:{cluster.version}"
        finish(container(tools, ["/config/schema.sh"], "sh", **login, **names))

        start = "TEMPORAL_OPS_ADDRESS=$(hostname -i) exec temporal-server --root /config --config . --env server start"
        server = container(
            f"{engine.registry}/temporalio/server:{cluster.version}",
            ["-c", start],
            "sh",
            TEMPORAL_OPS_CLUSTER=cluster.model_dump_json(),
            TEMPORAL_OPS_WIRING=Wiring.model_validate(WIRING).model_dump_json(),
            TEMPORAL_OPS_DATABASE_PASSWORD=PASSWORD,
        )
        with server.with_network_aliases("temporal"):
            reconcile = ["job", "namespaces", "-f", "/config/cluster.yaml"]
            finish(container(engine.toolkit, reconcile, TEMPORAL_ADDRESS="temporal:7233", PASSWORD=PASSWORD))
            report = finish(container(engine.toolkit, ["smoke", "--address", "temporal:7233"]))
    assert f"smoke on server {cluster.version}" in report
    assert "passed   activity" in report
