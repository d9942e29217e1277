import asyncio

from temporal_ops.core.steps import RollServers
from tests.support.ledger import steady_load


async def test_two_servers_restart_in_turn_without_a_caller_noticing(cluster):
    cluster.apply(target={"local": {"instances": 2}}, dynamicConfig=None)
    before = cluster.pids()
    async with steady_load(await cluster.client()) as ledger:
        await asyncio.to_thread(cluster.target.perform, RollServers("a test"))
        await ledger.progresses()
    after = cluster.pids()
    assert {name for name in before if before[name] != after[name]} == {"server-1", "server-2"}
    assert ledger.errors == []
