"""One hop of `temporal-ops upgrade`, under load."""

import asyncio
from dataclasses import replace

import pytest

from temporal_ops.targets.kubernetes.site import VERSION
from tests.kubernetes.installation import installation
from tests.rigs import images
from tests.support.upgrades import under_upgrade_load

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1800)]
OLD, NEW = "1.31.2", "1.32.4"
REPOSITORY = "hop/server"


def server_image(version, **changes):
    """In a repository of its own, where a broken one harms no other test."""
    return replace(images.temporal(version)[0], name=f"{images.REGISTRY}/{REPOSITORY}:{version}", **changes)


@pytest.fixture
def shop(rig, tmp_path):
    broken = images.files_layer("broken", {"/usr/local/bin/temporal-server": "#!/bin/sh\necho out of order; exit 1\n"})
    rig.load([*images.temporal(OLD), server_image(OLD), server_image(NEW, layers=[*server_image(NEW).layers, broken])])
    with rig.box.network(), installation(rig, tmp_path, "upgrade", replicas=2) as installed:
        yield installed.configure(images={"server": REPOSITORY})


def versions(shop):
    return {pod["metadata"]["labels"][VERSION] for pod in shop.kube.find("Pod", {"temporal-ops/server": "shop"})}


async def test_a_broken_release_is_rolled_back_and_a_sound_one_goes_through_under_load(shop):
    shop.apply(cluster={"version": OLD, "ui": False}, upgrade={"via": [OLD]})
    assert versions(shop) == {OLD}
    shop.edit(cluster={"version": NEW})
    async with under_upgrade_load(await shop.client()):
        failed = await asyncio.to_thread(shop.run, "upgrade", "--yes", "--soak", "5s", expect=1)
        assert "out of order" in failed.stdout + failed.stderr
        assert f"back on {OLD}" in failed.stdout + failed.stderr
        assert versions(shop) == {OLD}

        await asyncio.to_thread(shop.rig.load, [server_image(NEW)])
        await asyncio.to_thread(shop.run, "upgrade", "--yes", "--soak", "5s")
    assert versions(shop) == {NEW}
    shop.run("plan", "--exit-code")
