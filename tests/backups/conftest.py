import pytest

from tests.backups.s3 import KEYS, s3_server


@pytest.fixture(autouse=True, scope="module")
def _store_keys():
    with pytest.MonkeyPatch.context() as patch:
        for name, value in KEYS.items():
            patch.setenv(name, value)
        yield


@pytest.fixture
def s3(tmp_path):
    with s3_server(tmp_path / "bucket") as server:
        yield server


@pytest.fixture
def cluster(s3, cluster):
    """The store outlives it: a PostgreSQL that stops waits for its last WAL to be archived."""
    return cluster
