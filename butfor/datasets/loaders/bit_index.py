"""Finds the n-th true flag in a very long row, at two bits of memory for each flag."""

from collections.abc import Iterable

import numpy as np

from butfor.arrays import Flags, Indices

WORD_BITS = 64


class BitIndex:
    """A bit vector with the `select` operation. Its length is the number of true flags.

    The flags are packed into words, and each word has the count of the true flags up to its end.
    """

    def __init__(self, parts: Iterable[Flags]) -> None:
        """Index the flags that come in these parts, each of which is flattened."""
        packed = bytearray()
        unpacked = np.zeros(0, bool)
        for part in parts:
            flags = np.append(unpacked, part)
            in_whole_words = len(flags) - len(flags) % WORD_BITS
            packed += np.packbits(flags[:in_whole_words]).tobytes()
            unpacked = flags[in_whole_words:]
        last_word = np.pad(unpacked, (0, WORD_BITS - len(unpacked)))
        packed += np.packbits(last_word).tobytes()
        self._words = np.frombuffer(packed, np.uint64)
        self._count_through = np.cumsum(np.bitwise_count(self._words), dtype=np.int64)

    def __len__(self) -> int:
        return int(self._count_through[-1])

    def select(self, ranks: Indices) -> Indices:
        """Return the places of the true flags with these ranks, where the first true flag has rank 0."""
        word = np.searchsorted(self._count_through, ranks, side="right")
        bits = np.unpackbits(self._words[word].view(np.uint8)).reshape(-1, WORD_BITS)
        running_count = bits.cumsum(axis=1, dtype=np.int8)
        count_before_word = self._count_through[word] - running_count[:, -1]
        rank_in_word = (ranks - count_before_word).astype(np.int8)
        bit = (running_count > rank_in_word[:, None]).argmax(axis=1)
        places: Indices = WORD_BITS * word + bit
        return places
