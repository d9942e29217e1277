"""Taking over the database of a server that the toolkit did not deploy, as docs/adopting.md describes."""

import asyncio
from contextlib import contextmanager
from datetime import timedelta

import pytest
import yaml
from temporalio.api.workflowservice.v1 import RegisterNamespaceRequest

from temporal_ops.adapters import namespaces, server, temporal
from temporal_ops.adapters.backup.tether import tethered
from temporal_ops.adapters.stored_cluster import read_stored
from temporal_ops.adapters.waiting import run_blocking, wait_until
from temporal_ops.core import steps
from temporal_ops.core.dynamic_config import READ_PARTITIONS, WRITE_PARTITIONS, wanted_config
from temporal_ops.core.observed import QueueLimits
from temporal_ops.errors import Refused
from temporal_ops.flows.check import load_spec
from temporal_ops.flows.preflight import preflight
from temporal_ops.spec.cluster import DEFAULT_VERSION
from temporal_ops.spec.model import Spec
from tests.changes.database import AWKWARD_PASSWORD, in_spec
from tests.changes.load import Load, until
from tests.support.cluster import cli, merged, port_block


def their_persistence(login):
    """In the server's own format, which the official chart's values share."""
    sql = {
        "pluginName": "postgres12",
        "connectAddr": f"{login.host}:{login.port}",
        "connectProtocol": "tcp",
        "user": login.user,
        "password": login.password,
        "maxConns": 4,
        "tls": {"enabled": True, "enableHostVerification": True, "caFile": str(login.ca_file)},
    }
    names = {"default": login.databases.main, "visibility": login.databases.visibility}
    stores = {store: {"sql": sql | {"databaseName": name}} for store, name in names.items()}
    return {"numHistoryShards": 3, "defaultStore": "default", "visibilityStore": "visibility", "datastores": stores}


@contextmanager
def their_server(folder, login):
    """Temporal with none of our defaults. Yields its address."""
    programs = server.server_folder(DEFAULT_VERSION)
    server.migrate_schema(programs, login)
    with port_block() as port:
        address = f"127.0.0.1:{port}"
        services = {
            name: {"rpc": {"bindOnLocalHost": True, "grpcPort": port + index, "membershipPort": port + 10 + index}}
            for index, name in enumerate(("frontend", "history", "matching", "worker"))
        }
        config = {
            "log": {"stdout": True, "level": "warn"},
            "persistence": their_persistence(login),
            "global": {"membership": {"broadcastAddress": "127.0.0.1", "maxJoinDuration": "30s"}},
            "services": services,
            "clusterMetadata": {
                "failoverVersionIncrement": 10,
                "masterClusterName": "europe",
                "currentClusterName": "europe",
                "clusterInformation": {"europe": {"enabled": True, "initialFailoverVersion": 1, "rpcAddress": address}},
            },
        }
        (folder / "theirs.yaml").write_text(yaml.safe_dump(config))
        arguments = [programs / server.SERVER, "--config-file", "theirs.yaml", "--allow-no-auth", "start"]

        async def serves():
            await temporal.prove_serving(await temporal.connect({"target_host": address}))
            return True

        environment = {"TEMPORAL_VERSION_CHECK_DISABLED": "true"}
        with tethered(arguments, cwd=folder, env=environment, log=folder / "theirs.log", stop="TERM"):
            wait_until(lambda: run_blocking(serves()), "their server", 240)
            yield address


def refused_for_helm(document, login, match, **options):
    with pytest.raises(Refused, match=match):
        preflight(Spec.model_validate(document), login, 4, **options)


async def test_a_database_is_taken_over_with_its_running_workflows(database, cluster, tmp_path):
    login = database.tenant(AWKWARD_PASSWORD.replace(" ", ""))
    cluster.env |= {"DB_PASSWORD": login.password, "TEMPORAL_DB_PASSWORD": login.password}
    values = {"server": {"config": {"persistence": their_persistence(login) | {"numHistoryShards": 512}}}}
    (tmp_path / "values.yaml").write_text(yaml.safe_dump(values))

    with their_server(tmp_path, login) as address:
        client = await temporal.connect({"target_host": address, "namespace": "orders"})
        register = RegisterNamespaceRequest(
            namespace="orders", workflow_execution_retention_period={"seconds": 30 * 86400}
        )
        await client.workflow_service.register_namespace(register, retry=True)
        theirs = [
            steps.AddSearchAttributes("", "orders", {"Customer": "Keyword"}),
            steps.SetQueueLimits("", "orders", "mail", QueueLimits(), QueueLimits(rate_limit=800)),
        ]
        await namespaces.perform_all(client, theirs, lambda step: None)
        load = Load(client, "mail")
        async with load.scheduler():
            await load.fill(login, 100)

        arguments = [
            "--values",
            "values.yaml",
            "--address",
            address,
            "--local",
            "--name",
            "test",
            "-f",
            "imported.yaml",
        ]
        assert "the running cluster has 3" in cli("import", *arguments, cwd=tmp_path).stdout
        [orders] = load_spec(tmp_path / "imported.yaml").namespaces
        assert (orders.retention, orders.search_attributes) == (timedelta(days=30), {"Customer": "Keyword"})
        assert [(queue.name, queue.rate_limit) for queue in orders.queues] == [("mail", 800)]
        cluster.document = merged(cluster.document, yaml.safe_load((tmp_path / "imported.yaml").read_text()))
        cluster.edit(database={"external": {"caFile": str(login.ca_file)}})
        assert "other servers are running" in cluster.run("apply", expect=2).stderr

    cluster_id = read_stored(login).cluster_id
    by_hand = {"name": "test", "cluster": {"shards": 3, "name": "europe"}}
    one_partition = {"dynamicConfig": {key: [{"value": 1}] for key in (READ_PARTITIONS, WRITE_PARTITIONS)}}
    refused_for_helm(by_hand, login, "queues have 4 partitions, and the spec does not say")
    refused_for_helm(by_hand | one_partition, login, "wait in partitions that this config would not read")
    refused_for_helm(merged(cluster.document, {"cluster": {"shards": 512}}), login, "this cluster has 3")
    refused_for_helm(merged(cluster.document, {"cluster": {"name": "active"}}), login, "'europe' for life")
    refused_for_helm(merged(cluster.document, {"cluster": {"version": "1.29.1"}}), login, "downgrade past one minor")

    await until(lambda: not read_stored(login).live_members)
    applied = cluster.edit(database=in_spec(login)).run("apply")
    assert login.password not in applied.stdout + applied.stderr
    load.client = await cluster.client("orders")
    load.handles = [load.client.get_workflow_handle(handle.id) for handle in load.handles]
    async with load.scheduler(), load.worker():
        await load.all_ran_once()
    await asyncio.to_thread(cluster.run, "plan", "--exit-code")
    stored = read_stored(login)
    assert (stored.cluster_id, stored.version) == (cluster_id, DEFAULT_VERSION)

    # With nothing waiting, one step is still too few while servers write.
    deployed = wanted_config(cluster.spec)
    refused_for_helm(by_hand | one_partition, login, "while servers write to 4", deployed=deployed)
    refused_for_helm(merged(cluster.document, {"cluster": {"version": "1.30.10"}}), login, "downgrade past one minor")
