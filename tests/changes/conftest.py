import pytest

from tests.changes.database import managed_postgres


@pytest.fixture(scope="package")
def database():
    with managed_postgres() as running:
        yield running
