"""One hop of `temporal-ops upgrade`, under load."""

import asyncio

import pytest

from temporal_ops.targets.kubernetes.site import VERSION
from tests.kubernetes.installation import installation
from tests.rigs import images
from tests.support.upgrades import under_upgrade_load

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1800)]
OLD, NEW = "1.31.2", "1.32.4"


@pytest.fixture
def shop(rig, tmp_path):
    rig.load(images.temporal(OLD))
    with rig.box.network(), installation(rig, tmp_path, "upgrade", replicas=2) as installed:
        yield installed


def versions(shop):
    return {pod["metadata"]["labels"][VERSION] for pod in shop.kube.find("Pod", {"temporal-ops/server": "shop"})}


async def test_one_hop_under_load(shop):
    shop.apply(cluster={"version": OLD, "ui": False}, upgrade={"via": [OLD]})
    assert versions(shop) == {OLD}
    shop.edit(cluster={"version": NEW})
    async with under_upgrade_load(await shop.client()):
        await asyncio.to_thread(shop.run, "upgrade", "--yes", "--soak", "5s")
    assert versions(shop) == {NEW}
    shop.run("plan", "--exit-code")
