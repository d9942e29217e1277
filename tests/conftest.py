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


@pytest.fixture
def cluster(tmp_path):
    """A local cluster of this test's own, not yet applied. For a wider scope, use `local_cluster`."""
    with local_cluster(tmp_path) as fresh:
        yield fresh
