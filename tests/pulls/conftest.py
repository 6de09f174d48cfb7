import pytest

from tests.support.github.fixtures import github  # noqa: F401
from tests.support.github.jobs import Jobs


@pytest.fixture
def jobs(scratch, github):  # noqa: F811
    return Jobs(scratch, github)
