import pytest

import butfor as bf
from tests.datasets.loaders.workshop import ARMS, Stored, workshop


def _make(folder, **settings):
    bf.generate(workshop, folder, workers=1, progress=False, **settings)
    return Stored(folder)


@pytest.fixture(scope="package")
def stored(tmp_path_factory):
    """Two whole shards and a short one."""
    return _make(tmp_path_factory.mktemp("workshop"), groups=37, do=ARMS, repeats=2, shard_size=16)


@pytest.fixture(scope="package")
def redrawn(tmp_path_factory):
    arms = ["effort=Uniform(2,8)@Uniform(0,0.5)"]
    return _make(tmp_path_factory.mktemp("redrawn"), groups=12, do=arms, repeats=2, resample="all")


@pytest.fixture(scope="package")
def filmed(tmp_path_factory):
    settings = {"render": "rgb,depth", "resolution": "24x20", "shard_size": 2}
    return _make(tmp_path_factory.mktemp("filmed"), groups=3, do=ARMS[:2], **settings)
