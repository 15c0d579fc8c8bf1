import pytest
from hypothesis import settings

from world import World, apart_from_the_user

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _apart_from_the_user(monkeypatch, tmp_path_factory):
    apart_from_the_user(monkeypatch, tmp_path_factory.mktemp("home"))


@pytest.fixture
def bare(tmp_path):
    """A governed repository with no SOW and no item."""
    return World(tmp_path)


@pytest.fixture
def world(bare):
    """A signed SOW, `main`, and one item, `spell`, which the command `FIX` completes."""
    bare.sow()
    bare.item()
    return bare
