import pytest

import butfor
from tests.cluster.running import GATED
from tests.jobs.datasets import QUIET, arrays, generate


@pytest.fixture(autouse=True)
def _nobody_is_left_at_the_gate(tmp_path):
    yield
    (tmp_path / "closed").unlink(missing_ok=True)


@pytest.fixture(scope="session")
def expected(tmp_path_factory):
    """`PUSH`, from one uninterrupted worker."""
    folder = tmp_path_factory.mktemp("push")
    generate(folder, groups=30)
    return arrays(folder)


@pytest.fixture(scope="session")
def expected_gated(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gated")
    butfor.generate(GATED, folder, groups=12, do="aim=3", set={"folder": str(folder)}, **QUIET)
    return arrays(folder)
