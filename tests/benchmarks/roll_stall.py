"""What callers notice of a rolling restart: with our settings, and with the server's own."""

import argparse
import asyncio
import os
import tempfile
from pathlib import Path

from temporal_ops.core.releases import release
from temporal_ops.core.steps import RollServers
from temporal_ops.spec.cluster import DEFAULT_VERSION
from tests.support.cluster import local_cluster
from tests.support.ledger import steady_load
from tests.support.upgrades import waiting_callers

CALLERS = 10
# The SDK retries a cut long poll only if it began less than 10 s ago.
WAIT_BEFORE_ROLL = 13
RESTART_KEYS = (
    "frontend.shutdownDrainDuration",
    "history.longPollExpirationInterval",
    *(f"history.{queue}ProcessorUpdateAckInterval" for queue in ("transfer", "timer", "visibility")),
)
STOCK = {key: [{"value": release(DEFAULT_VERSION).settings[key.lower()].default}] for key in RESTART_KEYS}


async def one_roll(cluster, per_second):
    client = await cluster.client()
    async with waiting_callers(client, CALLERS) as errors, steady_load(client, per_second) as ledger:
        await asyncio.sleep(WAIT_BEFORE_ROLL)
        await asyncio.to_thread(cluster.target.perform, RollServers("a benchmark"))
        await ledger.progresses(2 * per_second)
    failed = {error.partition(":")[0] for error in errors}
    slow = sum(seconds > 5 for seconds in ledger.finished.values())
    return ledger.longest_stall, (
        f"{ledger.longest_stall:.1f} s | {slow} of {len(ledger.finished)} | {len(failed)} of {CALLERS} | "
        f"{len(ledger.errors)} | {os.getloadavg()[0]:.1f}"
    )


async def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rolls", type=int, default=3)
    parser.add_argument("--shards", type=int, default=512)
    parser.add_argument("--per-second", type=int, default=10)
    options = parser.parse_args()
    print("| Settings | Longest stall | Workflows over 5 s | Waiting callers failed | Other errors | Load average |")
    print("| --- | ---: | ---: | ---: | ---: | ---: |")
    spec = {"target": {"local": {"instances": 2}}, "cluster": {"shards": options.shards}}
    longest = {}
    with tempfile.TemporaryDirectory() as folder, local_cluster(Path(folder), **spec) as cluster:
        for _ in range(options.rolls):
            for name, config in (("ours", None), ("the server's defaults", STOCK)):
                # With no server left of the other settings, since some are read only at start.
                cluster.edit(dynamicConfig=None).edit(dynamicConfig=config).run("down")
                cluster.apply()
                stall, row = await one_roll(cluster, options.per_second)
                longest[name] = max(stall, longest.get(name, 0))
                print(f"| {name} | {row} |", flush=True)
    ours, stock = longest.values()
    print(f"\nLongest stall: {ours:.1f} s, against {stock:.1f} s with the server's defaults: {ours / stock:.2f} of it")


if __name__ == "__main__":
    asyncio.run(main())
