"""Which rollouts a loader gives, at two bits for each that it could."""

from collections.abc import Iterable

import numpy as np

from butfor.arrays import Flags, Indices


class Kept:
    """The places of the true flags in a long row of them, which comes in parts."""

    def __init__(self, parts: Iterable[Flags]) -> None:
        packed, left = bytearray(), np.zeros(0, bool)
        for part in parts:
            flags = np.append(left, part)
            whole = len(flags) // 64 * 64
            packed += np.packbits(flags[:whole]).tobytes()
            left = flags[whole:]
        packed += np.packbits(np.pad(left, (0, 64 - len(left)))).tobytes()
        self._words = np.frombuffer(packed, np.uint64)
        self._ends = np.cumsum(np.bitwise_count(self._words), dtype=np.int64)

    def __len__(self) -> int:
        return int(self._ends[-1])

    def places(self, ranks: Indices) -> Indices:
        """Where the true flags with these numbers stand."""
        word = np.searchsorted(self._ends, ranks, side="right")
        counts = np.unpackbits(self._words[word].view(np.uint8)).reshape(-1, 64).cumsum(axis=1, dtype=np.int8)
        wanted = ranks - self._ends[word] + counts[:, -1]
        places: Indices = 64 * word + (counts > wanted.astype(np.int8)[:, None]).argmax(axis=1)
        return places
