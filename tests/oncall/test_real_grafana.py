"""Needs a Docker engine that can pull Grafana's image: `task test:grafana`."""

import os

import pytest
import requests

from temporal_ops.adapters.grafana import ANNOTATION_TAG, Grafana
from temporal_ops.flows.dashboards import push
from tests.oncall.work import eventually

IMAGE = os.environ.get("GRAFANA_IMAGE")
pytestmark = [pytest.mark.slow, pytest.mark.skipif(not IMAGE, reason="GRAFANA_IMAGE names no image to run")]


async def test_a_real_grafana_takes_the_boards_once():
    from testcontainers.core.container import DockerContainer

    admin = requests.Session()
    admin.auth = ("admin", "only-for-this-test")
    container = DockerContainer(IMAGE).with_env("GF_SECURITY_ADMIN_PASSWORD", admin.auth[1]).with_exposed_ports(3000)
    with container:
        url = f"http://{container.get_container_host_ip()}:{container.get_exposed_port(3000)}"
        await eventually(lambda: admin.get(f"{url}/api/org").ok)
        account = admin.post(f"{url}/api/serviceaccounts", json={"name": "push", "role": "Editor"}).json()
        token = admin.post(f"{url}/api/serviceaccounts/{account['id']}/tokens", json={"name": "push"}).json()["key"]
        grafana = Grafana(url, token)

        assert set(push(grafana).values()) == {"created"}
        assert set(push(grafana).values()) == {"unchanged"}

        grafana.annotate("upgrade", "Upgrading", 10)
        grafana.annotate("upgrade", "Upgraded", 10, end=20)
        found = admin.get(f"{url}/api/annotations", params={"tags": ANNOTATION_TAG}).json()
        assert [(each["text"], each["timeEnd"]) for each in found] == [("Upgraded", 20_000)]
