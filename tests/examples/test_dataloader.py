"""The loaders in PyTorch's own DataLoader."""

import numpy as np
import pytest
from torch.utils.data import DataLoader

import butfor as bf
from tests.datasets.loaders.workshop import ARMS, Stored, assert_same, leaves, workshop


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    folder = tmp_path_factory.mktemp("workshop")
    settings = {"render": "rgb,depth", "resolution": 16, "shard_size": 8}
    bf.generate(workshop, folder, groups=19, do=ARMS[:3], workers=1, progress=False, **settings)
    return Stored(folder)


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_two_ranks_of_two_workers_yield_every_sample_once_after_the_parent_has_read(stored, method):
    pairs, seen = bf.Pairs(stored.folder, ["position", "rgb"]), []
    pairs[[0, -1]]
    for rank in range(2):
        order = bf.Batches(pairs, 5, rank=rank, ranks=2)
        for batch in DataLoader(pairs, batch_sampler=order, num_workers=2, multiprocessing_context=method):
            at = (batch["group_id"].numpy(), batch["arm"].numpy())
            seen += zip(*at, strict=True)
            for name in pairs.fields:
                np.testing.assert_array_equal(
                    batch["counterfactual"][name], stored.finite(f"counterfactual/{name}")[at]
                )
    assert sorted(seen) == list(np.ndindex(19, 3))


@pytest.mark.parametrize(
    ("loader", "options"),
    [
        (bf.Groups, {}),
        (bf.Pairs, {}),
        (bf.Clips, {"fields": ["rgb", "depth", "mask"], "step": 3}),
        (bf.Transitions, {"kind": ["observational", "interventional"], "step": 9}),
        (bf.Graphs, {"hidden": True, "step": 9}),
    ],
)
def test_every_way_of_batching_gives_the_same_tensors(stored, loader, options):
    samples = loader(stored.folder, **options)
    collated = DataLoader(samples, batch_sampler=bf.Batches(samples, 16))
    whole = DataLoader(samples, sampler=bf.Batches(samples, 16), batch_size=None, num_workers=1)
    for expected, *found in zip(samples.batches(16), collated, whole, strict=True):
        for batch in found:
            assert_same({name: tensor.numpy() for name, tensor in leaves(batch).items()}, expected)


@pytest.mark.parametrize("persistent", [False, True])
def test_each_pass_of_a_dataloader_is_the_next_epoch(stored, persistent):
    groups = bf.Groups(stored.folder, "effort")
    loader = DataLoader(groups, batch_sampler=bf.Batches(groups, 19), num_workers=2, persistent_workers=persistent)
    for epoch in range(3):
        [batch], [expected] = loader, groups.batches(19, epoch=epoch)
        assert batch["group_id"].tolist() == expected["group_id"].tolist()


def test_pytorchs_own_shuffle_works_too(stored):
    loader = DataLoader(bf.Groups(stored.folder, "effort"), batch_size=4, shuffle=True)
    assert sorted(group for batch in loader for group in batch["group_id"].tolist()) == list(range(19))
