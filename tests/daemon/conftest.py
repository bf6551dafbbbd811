import pytest

from tests.support import servers
from tests.support.rig import Rig


@pytest.fixture
def rig(project, inbox):
    return Rig(project, inbox)


@pytest.fixture
def own_postgresql():
    """One that a test may stop."""
    with servers.PostgreSQL() as server:
        yield server
