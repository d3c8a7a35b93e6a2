import signal

import pytest
from hypothesis import settings

from tests.support import datasets
from tests.support.deployment import Node
from tests.support.models import supply_models
from tests.support.people import People

settings.register_profile("quick", max_examples=40, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")
# A shell ignores Ctrl-C for what it starts in the background, and children would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
supply_models()


@pytest.fixture(scope="session")
def data():
    """The folder of real samples."""
    if not datasets.DATA.is_dir():
        pytest.skip("no real samples: set IDSIEVE_DATA")
    return datasets.DATA


@pytest.fixture
def node(tmp_path):
    """A machine with no store yet."""
    return Node(tmp_path)


@pytest.fixture(scope="session")
def people(tmp_path_factory):
    return People(tmp_path_factory.mktemp("people"))
