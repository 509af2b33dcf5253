"""One of several runs that share a dataset's shards between them."""

import re
from typing import NamedTuple

from butfor.errors import InputError


class JobPart(NamedTuple):
    number: int
    total: int

    def __str__(self) -> str:
        return f"{self.number}/{self.total}"

    def shards(self, count: int) -> range:
        """Every `total`-th shard, so that a shard's part stays the same when the dataset grows."""
        return range(self.number, count, self.total)


WHOLE = JobPart(0, 1)


def read_part(given: str | tuple[int, int] | None, overwrite: bool) -> JobPart:
    """From "I/N" or (I, N)."""
    if given is None:
        return WHOLE
    text = "/".join(map(str, given)) if isinstance(given, tuple | list) else str(given)
    match = re.fullmatch("([0-9]{1,9})/([0-9]{1,9})", text.strip())
    if not match or int(match[1]) >= int(match[2]):
        raise InputError(f"part {text[:50]!r} cannot be used; write I/N with I from 0 to N-1, as in 0/4 to 3/4")
    part = JobPart(int(match[1]), int(match[2]))
    if overwrite and part != WHOLE:
        raise InputError(
            "with --overwrite each part would delete the others' shards; choose another folder, or empty this one"
        )
    return part
