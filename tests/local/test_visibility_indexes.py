import asyncio
import threading
from datetime import UTC, datetime

import psycopg
import pytest
from temporalio.common import SearchAttributeKey, SearchAttributePair, TypedSearchAttributes

from temporal_ops.adapters import postgres, visibility_indexes
from tests.support.cluster import local_cluster
from tests.support.ledger import Echo, echo_worker, steady_load

KINDS = {"K": "Keyword", "T": "Text", "I": "Int", "D": "Double", "B": "Bool", "W": "Datetime", "L": "KeywordList"}
FILTERS = [
    *(f"{name} IS {test}" for name in [*KINDS, "HistoryLength", "ParentWorkflowId"] for test in ("NULL", "NOT NULL")),
    *("K = 'k1'", "K != 'k1'", "K IN ('k1', 'k2')", "K NOT IN ('k1')", "K STARTS_WITH 'k'", "K NOT STARTS_WITH 'k1'"),
    *("I = 4", "I != 4", "I > 10", "I BETWEEN 2 AND 20", "I NOT BETWEEN 2 AND 20", "D <= 4.5", "B = true", "B != true"),
    *("W > '2020-01-10T00:00:00Z'", "T = 'word1'", "T != 'word1'", "L = 'l1'", "L != 'l1'", "L IN ('l1', 'l2')"),
    *("HistoryLength > 3", "K = 'k1' OR I IS NULL", "ExecutionStatus = 'Running' AND K IS NOT NULL"),
]
ROWS = 30


@pytest.fixture(scope="module")
def indexed(tmp_path_factory):
    unthrottled = {"frontend.namespaceRPS.visibility": [{"value": 1000}]}
    spec = {"namespaces": [{"name": "default", "searchAttributes": KINDS}], "dynamicConfig": unthrottled}
    with local_cluster(tmp_path_factory.mktemp("indexes"), **spec) as cluster:
        yield cluster.apply()


def definitions(login):
    query = """SELECT pg_get_indexdef(indexrelid), indisvalid FROM pg_index
               WHERE indrelid = 'executions_visibility'::regclass ORDER BY 1"""
    with postgres.connect(login, "visibility") as connection:
        return connection.execute(query).fetchall()


def attributes(number):
    values = {
        SearchAttributeKey.for_keyword("K"): f"k{number % 4}",
        SearchAttributeKey.for_text("T"): f"word{number % 3} more",
        SearchAttributeKey.for_int("I"): number,
        SearchAttributeKey.for_float("D"): number / 2,
        SearchAttributeKey.for_bool("B"): number % 2 == 0,
        SearchAttributeKey.for_datetime("W"): datetime(2020, 1, number + 1, tzinfo=UTC),
        SearchAttributeKey.for_keyword_list("L"): [f"l{number % 3}", "all"],
    }
    # Each attribute is missing from a different third of the rows.
    pairs = [SearchAttributePair(*pair) for place, pair in enumerate(values.items()) if (number // 2 + place) % 3]
    return TypedSearchAttributes(pairs)


async def answers(client):
    async def rows(condition):
        query = f"WorkflowId STARTS_WITH 'row-' AND ({condition})"
        return [each.id async for each in client.list_workflows(query)], (await client.count_workflows(query)).count

    return {condition: await rows(condition) for condition in FILTERS}


async def test_a_new_cluster_has_them_and_every_filter_answers_as_on_stock(indexed):
    login, client = indexed.database, await indexed.client()
    partial = definitions(login)
    assert sum("IS NOT NULL" in definition for definition, _ in partial) == 64
    async with echo_worker(client, "polled"), asyncio.timeout(180):
        for number in range(ROWS):
            queue = "polled" if number % 2 else "unpolled"
            await client.start_workflow(
                Echo.run, "", id=f"row-{number}", task_queue=queue, search_attributes=attributes(number)
            )
        for query, count in (("", ROWS), ("ExecutionStatus = 'Completed'", ROWS // 2)):
            while (await client.count_workflows(query)).count < count:
                await asyncio.sleep(0.2)
    on_partial = await answers(client)
    assert sum(0 < count < ROWS for _, count in on_partial.values()) >= len(FILTERS) - 2

    async with steady_load(client) as ledger:
        await asyncio.to_thread(visibility_indexes.converge, login, "stock")
    assert ledger.errors == []
    assert await answers(client) == on_partial
    # Stock and once started is how an adopted database looks.
    assert visibility_indexes.converge(login, None) == 0


def test_going_back_gives_upstreams_exact_schema(indexed, cluster):
    visibility_indexes.converge(indexed.database, "stock")
    assert definitions(indexed.database) == definitions(cluster.apply(cluster={"visibilityIndexes": "stock"}).database)


def test_a_rebuild_that_is_cut_off_again_and_again_still_ends_right(indexed):
    login = indexed.database
    visibility_indexes.converge(login, "partial")
    expected = definitions(login)
    visibility_indexes.converge(login, "stock")
    cut = """SELECT pg_terminate_backend(pid) FROM pg_stat_activity
             WHERE query LIKE %s AND pid <> pg_backend_pid() AND datname = current_database()"""

    def cut_off(statement, done):
        with postgres.connect(login, "visibility") as connection:
            while not done.is_set() and not connection.execute(cut, [f"{statement}%"]).rowcount:
                pass

    for statement in ("CREATE INDEX CONCURRENTLY", "DROP INDEX CONCURRENTLY") * 2:
        done = threading.Event()
        threading.Thread(target=cut_off, args=(statement, done)).start()
        try:
            with pytest.raises(psycopg.OperationalError):
                visibility_indexes.converge(login, "partial")
        finally:
            done.set()
    visibility_indexes.converge(login, "partial")
    assert definitions(login) == expected
    assert visibility_indexes.pending(login, None) == 0
