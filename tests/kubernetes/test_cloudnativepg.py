"""Temporal on the real CloudNativePG operator."""

import asyncio
import time

import pytest

from temporal_ops.adapters import postgres
from temporal_ops.adapters.kube import name_of
from temporal_ops.targets.kubernetes.target import KubernetesTarget
from tests.rigs import cloudnativepg
from tests.support.ledger import steady_load

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1800)]


@pytest.fixture
def shop(operator, fresh):
    return fresh.configure(postgres={"mode": "cloudnativepg", "image": cloudnativepg.POSTGRES_IMAGE})


async def test_losing_the_primary_under_load_loses_no_start(shop):
    shop.apply().run("plan", "--exit-code")
    target = KubernetesTarget(shop.spec)
    with target.connect() as endpoints, postgres.connect(endpoints.database) as connection:
        assert connection.execute("SELECT sync_state FROM pg_stat_replication").fetchall() == [("quorum",)] * 2
    primary = name_of(target.site.ready_behind("shop-postgres")[0])
    servers = shop.processes()

    client = await shop.client()
    async with steady_load(client, per_second=3) as ledger:
        await ledger.progresses(20)
        began = time.monotonic()
        await asyncio.to_thread(shop.kubectl, "delete", "pod", primary, "--wait=false")
        while [name_of(pod) for pod in await asyncio.to_thread(target.site.ready_behind, "shop-postgres")] in (
            [],
            [primary],
        ):
            await asyncio.sleep(0.5)
        await ledger.progresses(10)
        resumed = time.monotonic() - began
        await ledger.progresses(60)
    assert shop.processes() == servers
    print(
        f"\nresumed after {resumed:.1f} s; {len(ledger.finished)} workflows, the slowest {ledger.longest_stall:.1f} s; "
        f"{len(ledger.errors)} calls failed"
    )

    shop.run("down")
    assert not shop.kube.find("Pod", {})
    shop.helm("uninstall", "shop-postgres")
    assert "would start empty" in shop.configure(postgres={"mode": None}).run("apply", "--yes", expect=2).stderr
    shop.configure(postgres={"mode": "cloudnativepg"}).apply()
    assert await (await shop.client()).get_workflow_handle(ledger.acknowledged[0]).result() == ledger.acknowledged[0]
    shop.run("down", "--delete-data", "--yes")
    assert not shop.kube.find("PersistentVolumeClaim", {})
