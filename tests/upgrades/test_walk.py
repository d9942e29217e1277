import asyncio
import json

import pytest

from temporal_ops.adapters import postgres, server
from tests.oncall.grafana_stand_in import stand_in
from tests.support.upgrades import under_upgrade_load
from tests.upgrades.helpers import assert_runs, results

VERSIONS = ["1.29.1", "1.30.10", "1.31.2", "1.32.4"]
HOPS = ["1.29.1 -> 1.30.10", "1.30.10 -> 1.31.2", "1.31.2 -> 1.32.4"]
GATES = ["preflight", "backup", "smoke --begin", "roll", "shards", "soak", "smoke --finish", "smoke", "gate own"]


@pytest.mark.timeout(2400)
async def test_three_minors_in_one_command_under_load(cluster, tmp_path):
    for version in VERSIONS:
        server.server_folder(version)
    cluster.apply(
        target={"local": {"instances": 2}},
        cluster={"version": VERSIONS[0]},
        dynamicConfig=None,
        backup={"destination": "backups"},
    )
    note = 'echo "$TEMPORAL_OPS_FROM -> $TEMPORAL_OPS_TO at $TEMPORAL_ADDRESS" >> gates.log'
    cluster.edit(
        cluster={"version": VERSIONS[-1]},
        namespaces=[{"name": "default"}, {"name": "added"}],
        upgrade={"soak": "1s", "gates": [{"name": "own", "run": ["sh", "-c", note]}]},
    )
    planned = cluster.run("plan").stdout
    assert all(f"upgrade {hop}" in planned for hop in HOPS)
    assert "rewrites executions_visibility once, blocking its reads and writes: about" in planned
    assert "system.enableCrossNamespaceCommands: true -> false" in planned
    assert "pass --yes" in cluster.run("upgrade", expect=2).stderr

    with stand_in() as grafana:
        cluster.env = {"GRAFANA_URL": grafana.url, "GRAFANA_TOKEN": grafana.token}
        async with under_upgrade_load(await cluster.client()):
            done = await asyncio.to_thread(cluster.run, "apply", "--yes", "--json", timeout=2300)
        assert [note["text"] for note in grafana.annotations] == [f"Upgrade of test, {hop}: passed" for hop in HOPS]

    print(done.stderr)
    outcome = json.loads(done.stdout)
    for hop in HOPS:
        assert {name: status for name, status in results(outcome, hop).items() if name in GATES} == dict.fromkeys(
            GATES, "passed"
        )
    assert [results(outcome, hop)["schema"] for hop in HOPS] == ["passed", "passed", "skipped"]
    assert (tmp_path / "gates.log").read_text().splitlines() == [f"{hop} at {cluster.address}" for hop in HOPS]
    await assert_runs(cluster, VERSIONS[-1])
    with postgres.connect(cluster.database) as connection:
        ran = connection.execute("SELECT version FROM temporal_ops_release ORDER BY since").fetchall()
    assert [version for (version,) in ran] == VERSIONS
    cluster.run("plan", "--exit-code")
    assert "runs 1.32.4 already" in cluster.run("upgrade").stdout

    cluster.edit(cluster={"version": "1.30.10"})
    assert "downgrade past one minor" in cluster.run("upgrade", "--yes", expect=2).stderr
