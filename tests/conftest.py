import os

import pytest
from hypothesis import settings

from tests.support.cluster import local_cluster

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# The developer's own Temporal settings must never point a test at a real cluster.
for _name in [name for name in os.environ if name.startswith("TEMPORAL_") and not name.startswith("TEMPORAL_OPS_")]:
    del os.environ[_name]
os.environ["TEMPORAL_CONFIG_FILE"] = os.devnull
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"


LONGEST_FIRST = ["kubernetes", "upgrades", "hosts", "oncall", "changes", "local", "smoke", "backups"]


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """In a parallel run, an area's tests stay together and in order, because they share clusters."""
    if hasattr(config, "workerinput"):
        rank = {area: number for number, area in enumerate(LONGEST_FIRST)}
        items.sort(key=lambda item: rank.get(item.path.parent.name, len(rank)))
        for item in items:
            item.add_marker(pytest.mark.xdist_group(item.path.parent.name))


@pytest.fixture
def cluster(tmp_path):
    """A local cluster of this test's own, not yet applied. For a wider scope, use `local_cluster`."""
    with local_cluster(tmp_path) as fresh:
        yield fresh
