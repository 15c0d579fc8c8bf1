import pytest

from web.serving import browsing


@pytest.fixture
def page():
    with browsing() as page:
        yield page
