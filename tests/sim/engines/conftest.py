import pytest

from benchmarks.accuracy.rig import ENGINES


@pytest.fixture(params=ENGINES, scope="session")
def engine(request):
    return request.param
