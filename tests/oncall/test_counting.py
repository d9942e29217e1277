"""The rules that need no server."""

import asyncio
import base64
import time

from hypothesis import given
from hypothesis import strategies as st

from temporal_ops.adapters.backlog import split_name
from temporal_ops.core import queues
from temporal_ops.core.backlog import Backlog, QueueKey, StoredPartition, merged
from temporal_ops.exporter import service
from temporal_ops.exporter.samples import families
from temporal_ops.monitoring import metrics
from tests.oncall.programs import Scrape
from tests.oncall.work import eventually

tasks = st.lists(st.tuples(st.integers(1, 5), st.sampled_from(["", "a", "b", "c"]), st.floats(0, 100)))


def backlog_of(waiting):
    backlog = Backlog()
    for task in waiting:
        backlog.add(*task)
    return backlog


@given(st.text(min_size=1), st.integers(1, 999), st.binary(min_size=1))
def test_a_stored_name_gives_back_its_queue(name, partition, build):
    version = f"ZGVwbG95|{base64.urlsafe_b64encode(build).decode().rstrip('=')}"
    assert split_name(f"/_sys/{name}/{partition}") == (name, partition, "")
    assert split_name(f"/_sys/{name}/{version}#{partition}") == (name, partition, version)
    assert split_name(f"q{name}/{partition}") == (f"q{name}/{partition}", 0, "")


@given(tasks, tasks, st.integers(1, 5))
def test_no_task_is_lost_by_merging_or_by_naming_few_tenants(first, second, limit):
    whole = merged([backlog_of(first), backlog_of(second)])
    assert whole == backlog_of(first + second)
    top, rest = whole.top_tenants(limit)
    assert len(top) <= limit
    assert sum(each.tasks for each in top.values()) + rest.tasks == len(first + second)
    left_out = [each.tasks for tenant, each in whole.tenants.items() if tenant not in top]
    assert all(each.tasks >= max(left_out, default=0) for each in top.values())


def partition(number, waiting, fair=False, written=0):
    return StoredPartition(
        QueueKey("n", "q", "activity"), number, fair, "", 1, written, backlog_of([(3, "", 0)] * waiting)
    )


def test_a_partition_that_still_drains_is_not_stranded():
    root, dropped = partition(0, 10), partition(1, 30)
    assert queues.stranded([root, dropped], write_partitions=1, served=38, server_started=0) == []
    assert queues.stranded([root, dropped], write_partitions=1, served=10, server_started=0) == [dropped]
    assert queues.stranded([root, dropped], write_partitions=2, served=0, server_started=0) == []


def test_a_switch_of_fairness_strands_tasks_unless_the_new_table_minds_the_old():
    old, new = partition(0, 10, fair=True, written=60), partition(0, 0, written=60.1)
    assert queues.stranded([old, new], write_partitions=1, served=0, server_started=0) == [old]
    new.minds_other = True
    assert queues.maybe_unread([old, new], write_partitions=1) == []


def test_a_count_lost_in_a_crash_strands_only_what_was_not_loaded_since():
    root, draining, dropped = partition(0, 10, written=60), partition(1, 30, written=60), partition(2, 30, written=10)
    assert queues.stranded([root, draining, dropped], write_partitions=1, served=0, server_started=50) == [dropped]


def test_a_limit_for_each_tenant_does_not_excuse_a_queue_that_is_slow_for_all():
    def binding(tenants):
        backlog = backlog_of((3, str(tenant), 0) for tenant in range(tenants))
        queue = queues.Queue(QueueKey("n", "q", "activity"), backlog, traffic=queues.Traffic(dispatch_rate=5))
        queue.limits = queues.Limits(per_tenant=1)
        return queue.binding_limit

    assert (binding(tenants=5), binding(tenants=100)) == ("per_tenant", None)


async def test_a_reading_that_hangs_makes_the_figures_absent(monkeypatch):
    readings = asyncio.Queue()
    source = service.Source("temporal", readings.get, interval=0.01)
    reading = asyncio.create_task(source.run())
    readings.put_nowait(families([(metrics.OMITTED_QUEUES, (), 5)]))

    def scrape():
        return Scrape(service.exposition([source]).decode())

    await eventually(scrape, lambda seen: seen.total(metrics.OMITTED_QUEUES) == 5)
    later = time.time() + 3600
    monkeypatch.setattr(time, "time", lambda: later)
    assert (scrape().total(metrics.OMITTED_QUEUES), scrape().total(metrics.SOURCE_UP)) == (None, 0)
    reading.cancel()
