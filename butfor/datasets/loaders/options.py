"""The keywords that every loader takes."""

import functools
import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import ParamSpec

from butfor.datasets.splits import Split
from butfor.errors import InputError, suggest
from butfor.model.recipe import Resolution

CACHE_BYTES = 2**28

Arguments = ParamSpec("Arguments")
Names = str | Iterable[str]
ChosenArms = int | str | Iterable[int | str]


@dataclass(frozen=True, kw_only=True)
class LoaderOptions:
    """The values of those keywords, which each loader's docstring explains."""

    split: Split | None
    arms: ChosenArms | None
    hidden: bool
    window: int | None
    cache: int
    resolution: Resolution | None
    camera: str | None


def suggests_options(init: Callable[Arguments, None]) -> Callable[Arguments, None]:
    """Make a loader's `__init__` answer a misspelt keyword with the nearest that it has."""
    known = [name for name in inspect.signature(init).parameters if name != "self"]

    @functools.wraps(init)
    def checked(*args: Arguments.args, **keywords: Arguments.kwargs) -> None:
        for name in keywords:
            if name not in known:
                loader = type(args[0]).__name__
                raise InputError(f"{loader} has no option {name!r}; {suggest(name, known)}")
        init(*args, **keywords)

    return checked


def arm_numbers(arms: tuple[str, ...], chosen: ChosenArms | None) -> tuple[int, ...]:
    """Return the numbers of the arms that are chosen by number or by text, each once. None chooses all."""
    if chosen is None:
        return tuple(range(len(arms)))
    if isinstance(chosen, str) or not isinstance(chosen, Iterable):
        chosen = [chosen]
    return tuple(dict.fromkeys(_arm_number(arms, each) for each in chosen))


def _arm_number(arms: tuple[str, ...], wanted: int | str) -> int:
    for number, text in enumerate(arms):
        same_text = isinstance(wanted, str) and wanted.replace(" ", "") == text.replace(" ", "")
        if same_text or wanted == number:
            return number
    raise InputError(f"no arm {wanted!r} among {len(arms)}, numbered from 0; {suggest(str(wanted), arms)}")
