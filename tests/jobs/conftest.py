import shutil

import pytest

from tests.jobs.datasets import arrays, generate


@pytest.fixture(scope="session")
def original(tmp_path_factory):
    """Ten groups in three shards, from one uninterrupted worker. No test changes it."""
    folder = tmp_path_factory.mktemp("original")
    generate(folder)
    return folder


@pytest.fixture(scope="session")
def expected(original):
    return arrays(original)


@pytest.fixture(scope="session")
def other(tmp_path_factory):
    """The same with another seed."""
    folder = tmp_path_factory.mktemp("other")
    generate(folder, seed=1)
    return folder


@pytest.fixture
def copy(original, tmp_path):
    return shutil.copytree(original, tmp_path / "copy")
