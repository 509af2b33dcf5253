import itertools
import tracemalloc
from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy import stats

from butfor import Batches, InputError
from butfor.datasets.loaders.bit_index import BitIndex
from butfor.datasets.loaders.shuffling import Permutation

quick = settings(derandomize=True, deadline=None, max_examples=60)


@dataclass
class Sized:
    count: int
    window_samples: int = 100
    shard_samples: int = 50

    def __len__(self):
        return self.count


def flat(batches):
    return [index for batch in batches for index in batch]


@quick
@given(st.integers(1, 700), st.integers(20, 900), st.integers(2, 40), st.integers(1, 5), st.booleans())
def test_ranks_get_every_sample_once_in_equally_many_batches(count, window, size, ranks, shuffle):
    assume(count >= 2 * ranks)
    samplers = [Batches(Sized(count, window), size, rank=rank, ranks=ranks, shuffle=shuffle) for rank in range(ranks)]
    epochs = [list(sampler) for sampler in samplers]
    assert sorted(flat(flat(epochs))) == list(range(count))
    assert {*map(len, epochs), *map(len, samplers)} == {-(-count // (size * ranks))}
    assert all(0 < len(batch) <= size for batch in flat(epochs))


def test_an_epoch_longer_than_one_lot_of_positions_is_whole():
    assert sorted(flat(Batches(Sized(20_011, 3000), 77))) == list(range(20_011))


def test_dropping_the_last_leaves_full_batches_and_drops_others_each_epoch():
    samplers = [Batches(Sized(107), 10, rank=rank, ranks=2, drop_last=True) for rank in range(2)]
    first, second = ([batch for sampler in samplers for batch in sampler] for _ in range(2))
    assert [len(batch) for batch in first] == [10] * 10 and len(set(flat(first))) == 100
    assert set(flat(first)) != set(flat(second))


def test_the_order_depends_on_the_seed_and_the_epoch_alone():
    def order(size, seed, epoch, ranks=1):
        samplers = [Batches(Sized(500), size, seed=seed, rank=rank, ranks=ranks) for rank in range(ranks)]
        for sampler in samplers:
            sampler.set_epoch(epoch)
        return flat(flat(samplers))

    assert order(7, 0, 1) == order(50, 0, 1, ranks=3)
    assert len({tuple(order(7, seed, epoch)) for seed in range(2) for epoch in range(2)}) == 4


def test_each_pass_is_the_next_epoch_until_one_is_set():
    sampler = Batches(Sized(500), 16)
    first, second = list(sampler), list(sampler)
    sampler.set_epoch(1)
    assert first != second == list(sampler) == list(sampler)
    sampler.set_epoch(1, skip=20)
    assert list(sampler) == second[20:] and len(sampler) == 12


def test_any_sample_is_as_likely_to_come_first_as_any_other():
    firsts = [next(iter(Batches(Sized(37, 16, 4), 1, seed=seed)))[0] for seed in range(370)]
    assert stats.chisquare(np.bincount(firsts, minlength=37)).pvalue > 0.01


def test_neighbours_land_as_far_apart_as_in_a_uniform_shuffle():
    gaps = np.abs(np.diff(Permutation(10_000, 0, "test")(np.arange(10_000)))) / 10_000
    assert stats.kstest(gaps, stats.triang(0).cdf).pvalue > 0.01


def test_a_window_draws_on_few_blocks_and_many_windows_on_few_shards():
    windows = np.sort(list(itertools.islice(Batches(Sized(80_000, 800, 1000), 800), 10)))
    assert 4 <= 1 + (np.diff(windows[0]) > 1).sum() <= 9 and np.ptp(windows[0]) > 20_000
    assert 8 <= len(np.unique(windows // 1000)) <= 16


def test_ordering_a_trillion_samples_takes_little_memory():
    tracemalloc.start()
    batch = next(iter(Batches(Sized(10**12, 10**5, 10**6), 64, rank=1, ranks=2)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(set(batch)) == 64 and peak < 10**7


@pytest.mark.parametrize(
    "options", [{"size": 0}, {"rank": 2, "ranks": 2}, {"ranks": 6}, {"size": 6, "drop_last": True}, {"seed": 0.5}]
)
def test_an_impossible_order_is_refused(options):
    with pytest.raises(InputError):
        Batches(Sized(5), **{"size": 2, **options})


@quick
@given(st.lists(st.tuples(st.integers(0, 200), st.sampled_from([0, 0.02, 0.5, 1])), min_size=1, max_size=5))
def test_kept_flags_are_found_by_their_number(shapes):
    parts = [np.random.default_rng(size).random(size) < share for size, share in shapes]
    kept = BitIndex(parts)
    assert kept.select(np.arange(len(kept))).tolist() == np.flatnonzero(np.concatenate(parts)).tolist()
