import pytest

from tests.smoke.rig import FRESH_COUNTS, dev_server, partitions


@pytest.fixture(scope="module")
def address():
    """A dev server with every feature on, one partition, and limits that are cheap to reach."""
    limits = {
        "limit.historyCount.error": 400,
        "limit.historySize.error": 1_000_000,
        "limit.blobSize.warn": 100_000,
        "limit.blobSize.error": 200_000,
    }
    with dev_server({**FRESH_COUNTS, **partitions(1), "matching.enableFairness": True, **limits}) as address:
        yield address
