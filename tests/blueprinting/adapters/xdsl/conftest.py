import pytest


@pytest.fixture
def adapter():
    pytest.importorskip("xdsl")
    from blueprinting.adapters.xdsl import XdslAdapter

    return XdslAdapter()


@pytest.fixture
def parse(adapter):
    return lambda text: adapter.from_data([text])
