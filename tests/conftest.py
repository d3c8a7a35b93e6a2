import pytest
from hypothesis import settings

from benchmarks import datasets

settings.register_profile("quick", max_examples=40, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")
datasets.use_packaged_face_models()


@pytest.fixture(scope="session")
def data():
    """The folder of real samples."""
    if not datasets.DATA.is_dir():
        pytest.skip("no real samples: set IDSIEVE_DATA")
    return datasets.DATA
