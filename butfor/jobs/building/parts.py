"""One of several runs that share a dataset's shards between them."""

import re
from typing import NamedTuple

from butfor.errors import InputError


class JobPart(NamedTuple):
    """Part `number`, counted from 0, of `total` parts."""

    number: int
    total: int

    def __str__(self) -> str:
        return f"{self.number}/{self.total}"

    def shards(self, count: int) -> range:
        """Its share of `count` shards: every `total`-th, so that a shard keeps its part when the dataset grows."""
        return range(self.number, count, self.total)


WHOLE = JobPart(number=0, total=1)


def read_part(given: str | tuple[int, int] | None, *, overwrite: bool) -> JobPart:
    """The part that a user gave as "I/N" or (I, N), or the whole job for None."""
    if given is None:
        return WHOLE
    text = "/".join(map(str, given)) if isinstance(given, tuple | list) else str(given)
    match = re.fullmatch("(?P<number>[0-9]{1,9})/(?P<total>[0-9]{1,9})", text.strip())
    part = JobPart(int(match["number"]), int(match["total"])) if match else None
    if part is None or part.number >= part.total:
        raise InputError(f"part {text[:50]!r} cannot be used; write I/N with I from 0 to N-1, as in 0/4 to 3/4")
    if overwrite and part != WHOLE:
        raise InputError(
            "with --overwrite each part would delete the others' shards; choose another folder, or empty this one"
        )
    return part
