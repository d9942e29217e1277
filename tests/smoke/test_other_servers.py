"""Smoke with no spec, on servers that this tool did not set up."""

import asyncio
import json
import ssl
from contextlib import asynccontextmanager, suppress
from xml.etree import ElementTree

import pytest
from temporalio.api.operatorservice.v1 import ListSearchAttributesRequest
from temporalio.client import Client

from temporal_ops.adapters import pki
from temporal_ops.flows import smoke
from temporal_smoke.catalog import CHECKS
from temporal_smoke.expectations import Expectations, Feature, Scope
from temporal_smoke.results import Status
from temporal_smoke.suite import Suite
from tests.smoke.rig import FRESH_COUNTS, dev_server, not_passed, partitions, statuses
from tests.support.cluster import cli, port_block


def test_a_stock_dev_server_passes_and_has_fairness_off(tmp_path):
    with dev_server() as address:
        done = cli("smoke", "--json", "--junit", "out/smoke.xml", env={"TEMPORAL_ADDRESS": address}, cwd=tmp_path)
    report = json.loads(done.stdout)
    assert not_passed(report) == {"fairness": "off", "weights": "off", "queue-settings": "skipped"}
    assert list(statuses(report)) == [check.name for check in CHECKS]
    suite = ElementTree.parse(tmp_path / "out/smoke.xml").find("testsuite")
    unjudged = report["counts"]["off"] + report["counts"]["skipped"]
    assert (suite.get("failures"), suite.get("skipped"), len(suite)) == ("0", str(unjudged), len(CHECKS))


async def test_a_feature_that_is_switched_off_fails_only_where_it_is_expected():
    switches = [
        "matching.useNewMatcher",
        "activity.enableStandalone",
        "frontend.enableSchedules",
        "frontend.enableUpdateWorkflowExecution",
        "system.enableDeploymentVersions",
    ]
    checks = [check for check in CHECKS if check.needs not in (None, Feature.NEXUS)]
    everything_on = Expectations(Scope(features=dict.fromkeys(Feature, True)))
    with dev_server({**FRESH_COUNTS, **partitions(1), **dict.fromkeys(switches, False)}) as address:
        client = await Client.connect(address)
        unknown, expected = await asyncio.gather(Suite().run(client, checks), Suite(everything_on).run(client, checks))
    assert [result for result in unknown if result.status is not Status.OFF] == []
    assert [result for result in expected if "should be on" not in result.detail] == []
    assert {result.status for result in expected} == {Status.FAILED}


async def test_what_a_caller_leaves_out_is_skipped(address):
    only = ["schedule", "nexus", "pinned-version", "activity"]
    report = await smoke.run(await Client.connect(address), None, only=only, without=smoke.SEALED)
    assert {result.name for result in report.results if result.status is Status.SKIPPED} == set(only) - {"activity"}


async def test_in_a_users_namespace_nothing_is_registered(address):
    client = await Client.connect(address)
    only = ["activity", "search-attributes", "nexus", "pinned-version"]
    report = await smoke.run(client, None, only=only, namespace="default")
    assert report.counts == {"passed": 1, "failed": 0, "off": 0, "skipped": 3}
    known = await client.operator_service.list_search_attributes(ListSearchAttributesRequest(namespace="default"))
    assert not known.custom_attributes


@asynccontextmanager
async def behind_mtls(address, folder):
    """A front door that wants a client certificate. Yields the variables that a caller needs."""
    authority = pki.new_authority("test")
    for name, pair in {
        "ca": authority,
        "server": pki.issue(authority, "server", ["temporal.test"]),
        "client": pki.issue(authority, "client"),
    }.items():
        (folder / f"{name}.crt").write_text(pair.certificate)
        (folder / f"{name}.key").write_text(pair.key)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=folder / "ca.crt")
    context.load_cert_chain(folder / "server.crt", folder / "server.key")
    context.verify_mode = ssl.CERT_REQUIRED
    context.set_alpn_protocols(["h2"])

    async def copy(reader, writer):
        with suppress(OSError):
            while data := await reader.read(65536):
                writer.write(data)
        writer.close()

    async def forward(reader, writer):
        inner_reader, inner_writer = await asyncio.open_connection(*address.split(":"))
        await asyncio.gather(copy(reader, inner_writer), copy(inner_reader, writer))

    async with await asyncio.start_server(forward, "127.0.0.1", 0, ssl=context) as door:
        yield {
            "TEMPORAL_ADDRESS": f"127.0.0.1:{door.sockets[0].getsockname()[1]}",
            "TEMPORAL_TLS_SERVER_NAME": "temporal.test",
            "TEMPORAL_TLS_SERVER_CA_CERT_PATH": str(folder / "ca.crt"),
            "TEMPORAL_TLS_CLIENT_CERT_PATH": str(folder / "client.crt"),
            "TEMPORAL_TLS_CLIENT_KEY_PATH": str(folder / "client.key"),
        }


async def test_mtls_comes_from_temporals_own_variables(address, tmp_path):
    async with behind_mtls(address, tmp_path) as env:
        done = await asyncio.to_thread(cli, "smoke", "--quick", env=env, cwd=tmp_path)
    assert "6 passed" in done.stdout


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["--only", "fairnes"], "did you mean fairness?"),
        (["--quick", "--begin"], "--quick does not go with --begin"),
        (["--name", "x"], "--name goes with"),
        (["--begin", "--name", "a b"], "cannot name work in flight"),
        (["--timeout", "soon"], "not a duration"),
        (["--namespace", "missing"], "'missing' does not exist"),
        (["--listen", "9464"], "write HOST:PORT"),
        (["--junit", "/dev/null/report.xml"], "cannot write"),
    ],
)
def test_bad_input_is_refused(address, arguments, complaint):
    assert complaint in cli("smoke", "--address", address, *arguments, expect=2).stderr


def test_a_server_that_is_down_is_an_error():
    with port_block() as port:
        assert "cannot connect" in cli("smoke", "--address", f"127.0.0.1:{port}", expect=1).stderr
