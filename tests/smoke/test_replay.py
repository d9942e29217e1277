"""`replay` on an application's real histories."""

import asyncio
import importlib.util
import json
import shutil
import stat
from xml.etree import ElementTree

import pytest
from temporalio.client import Client
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from temporal_smoke.site import eventually
from tests.support.cluster import cli

APPLICATION = """
from datetime import timedelta
from temporalio import activity, workflow
from temporalio.api.common.v1 import Payload
from temporalio.converter import DataConverter, PayloadCodec

print("an application's own output")
LIMIT = {"start_to_close_timeout": timedelta(minutes=1)}

@activity.defn
async def bake(size: str) -> str:
    return size

@workflow.defn(name="Mario's order")
class Order:
    def __init__(self):
        self.paid = False

    @workflow.run
    async def run(self, size: str, paid: bool):
        await workflow.execute_activity(bake, size, **LIMIT)
        if size == "large":
            await workflow.execute_activity(bake, "extra", **LIMIT)  # second
        self.paid = True
        await workflow.wait_condition(lambda: paid)

    @workflow.query
    def is_waiting(self) -> bool:
        return self.paid

@workflow.defn
class Refund:
    @workflow.run
    async def run(self):
        pass

class Reversing(PayloadCodec):
    async def encode(self, payloads):
        return [Payload(metadata={"encoding": b"reversed"}, data=p.SerializeToString()[::-1]) for p in payloads]

    async def decode(self, payloads):
        return [Payload.FromString(p.data[::-1]) for p in payloads]

converter = DataConverter(payload_codec=Reversing())
"""
SECOND_STEP = 'await workflow.execute_activity(bake, "extra", **LIMIT)'


def write_application(folder, second_step=SECOND_STEP):
    (folder / "shop").mkdir(exist_ok=True)
    (folder / "shop/__init__.py").touch()
    (folder / "shop/orders.py").write_text(APPLICATION.replace(SECOND_STEP, second_step))
    return folder / "shop/orders.py"


def replay(folder, *arguments, expect=0, code="shop.orders"):
    return cli("replay", code, "--converter=shop.orders:converter", "--jobs=2", *arguments, cwd=folder, expect=expect)


def rows(done):
    return [(row["group"], row["name"], row["status"], row["detail"]) for row in json.loads(done.stdout)["results"]]


async def run_orders(address, file):
    spec = importlib.util.spec_from_file_location("orders", file)
    spec.loader.exec_module(orders := importlib.util.module_from_spec(spec))
    client = await Client.connect(address, data_converter=orders.converter)
    options = {"workflows": [orders.Order], "activities": [orders.bake], "workflow_runner": UnsandboxedWorkflowRunner()}
    async with Worker(client, task_queue="shop", **options):
        for size in ("large", "small"):
            await client.execute_workflow(orders.Order.run, args=[size, True], id=f"{size}/paid", task_queue="shop")
            unpaid = await client.start_workflow(orders.Order.run, args=[size, False], id=size, task_queue="shop")
            await eventually(lambda unpaid=unpaid: unpaid.query(orders.Order.is_waiting))
    await client.start_workflow("Delivery", id="elsewhere", task_queue="another-service")

    async def listed():
        found = [run.status.name async for run in client.list_workflows()]
        return sorted(found) == ["COMPLETED"] * 2 + ["RUNNING"] * 3

    await asyncio.wait_for(eventually(listed), 120)


@pytest.fixture(scope="module")
def sampled(address, tmp_path_factory):
    """The outcome of a replay from the cluster, and the folder of histories that it saved."""
    folder = tmp_path_factory.mktemp("application")
    asyncio.run(run_orders(address, write_application(folder)))
    return replay(folder, "--address", address, "--save=histories", "--json"), folder / "histories"


def test_unchanged_code_replays_and_gaps_are_named(sampled):
    done, histories = sampled
    assert [row[::2] for row in rows(done)] == [
        ("Mario's order", "passed"),
        ("Refund", "skipped"),
        ("Delivery", "skipped"),
    ]
    assert rows(done)[0][3] == "2 open and 2 closed replayed"
    assert [stat.S_IMODE(file.stat().st_mode) for file in histories.iterdir()] == [0o600] * 4


@pytest.mark.parametrize(
    ("second_step", "where", "why"),
    [
        ("await workflow.sleep(1)", "at event 11 of", "Timer machine"),
        ('await workflow.execute_activity("fry", **LIMIT)', "workflow task at event 9 of", "'bake' does not match"),
        ('{}["topping"]', "workflow task at event 9 of", "KeyError: 'topping' ({file}:23)"),
        ("while True: pass", "workflow task at event 9 of", "didn't yield"),
    ],
    ids=["timer", "renamed", "raises", "spins"],
)
def test_only_the_workflows_that_would_break_are_named(sampled, tmp_path, second_step, where, why):
    file = write_application(tmp_path, second_step)
    done = replay(tmp_path, "--from", sampled[1], "--json", "--junit=out.xml", code=file, expect=1)
    failed = [(name, detail) for _, name, status, detail in rows(done) if status == "failed"]
    assert [name for name, _ in failed] == ["large", "large/paid"]
    assert all(where in detail and why.format(file=file) in detail for _, detail in failed), failed
    assert len(ElementTree.parse(tmp_path / "out.xml").findall(".//failure")) == 2


def test_a_sample_of_one_takes_the_oldest(address, sampled, tmp_path):
    write_application(tmp_path, "pass")
    query = "WorkflowId != 'large'"
    done = replay(tmp_path, "--address", address, "--sample=1", "--query", query, "--json", expect=1)
    assert rows(done)[0][3] == "1 open and 0 closed replayed"
    assert [row[1] for row in rows(done) if row[2] == "failed"] == ["large/paid"]


def test_a_missing_converter_is_suggested(sampled, tmp_path):
    write_application(tmp_path)
    assert "with --converter" in cli("replay", "shop.orders", "--from", sampled[1], cwd=tmp_path, expect=1).stdout


def test_a_saved_type_that_the_code_has_lost_fails(sampled, tmp_path):
    write_application(tmp_path)
    done = replay(tmp_path, "--from", sampled[1], code="shop.orders:Refund", expect=1)
    assert done.stdout.count("does not define this type") == 4


def test_replaying_nothing_is_no_pass(address, sampled, tmp_path):
    write_application(tmp_path)
    assert "nothing is proved" in replay(tmp_path, "--address", address, code="shop.orders:Refund", expect=1).stdout


def test_files_as_other_programs_save_them_replay(sampled, tmp_path):
    write_application(tmp_path)
    folder = shutil.copytree(sampled[1], tmp_path / "histories")
    for file, encoding in zip(sorted(folder.iterdir()), ["utf-8-sig", "utf-16"], strict=False):
        file.write_text(file.read_text(), encoding=encoding, newline="\r\n")
    (folder / "._sidecar.json").write_bytes(b"\x00\x05\x16\x07")
    assert "2 open and 2 closed replayed" in replay(tmp_path, "--from", folder).stdout


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["shop.missing"], "cannot import shop.missing"),
        (["shop"], "has no class marked @workflow.defn"),
        (["shop.orders", "--converter=shop.orders:LIMIT"], "name a DataConverter"),
        (["shop.orders"], "notes.json is not a workflow history"),
    ],
)
def test_bad_input_is_refused(tmp_path, arguments, complaint):
    write_application(tmp_path)
    (tmp_path / "notes.json").write_text('{"events": []}')
    assert complaint in cli("replay", *arguments, "--from=.", cwd=tmp_path, expect=2).stderr
