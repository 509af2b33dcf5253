"""The two ways in which butfor reports a problem, and the checks and wording that all packages' messages share."""

import difflib
import importlib
import numbers
from collections.abc import Iterable
from types import ModuleType

_MOST_SUGGESTED = 3
_MOST_LISTED = 20


class InputError(ValueError):
    """A scene, recipe, argument or folder cannot be used. The command line exits 2."""


class RunError(RuntimeError):
    """Work failed after it started, or stored data is damaged. The command line exits 1."""


def suggest(name: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown name: the nearest known names, or else the first few."""
    names = list(known)
    if not names:
        return "there are none"
    nearest = difflib.get_close_matches(name, names, n=_MOST_SUGGESTED)
    if nearest:
        return f"did you mean {' or '.join(map(repr, nearest))}?"
    return f"choose from {first_few(names)}"


def first_few(names: list[str]) -> str:
    """Names with commas between them, cut short with "..." if there are many."""
    shown = ", ".join(names[:_MOST_LISTED])
    return f"{shown}, ..." if len(names) > _MOST_LISTED else shown


def counted(count: int, noun: str) -> str:
    """A count with its noun, as in "1 shard" and "1,024 shards"."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def require_whole(least: int, **values: object) -> None:
    """Raise `InputError`, naming the keyword, unless each value is a whole number of at least `least`."""
    for name, value in values.items():
        if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < least:
            raise InputError(f"{name} must be a whole number from {least} up, not {value!r}")


def read_count(name: str, given: object, least: int = 1) -> int:
    """A whole number of at least `least`, which a recipe or a flag may give as text."""
    text = str(given)
    value = int(text) if text.isdecimal() else given
    require_whole(least, **{name: value})
    return int(text)


def listed(names: str | Iterable[str]) -> list[str]:
    """One name or several as a list, in order and without repeats."""
    return [names] if isinstance(names, str) else list(dict.fromkeys(names))


def import_extra(module: str, extra: str) -> ModuleType:
    """Import a module that an optional extra provides, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise InputError(
            f"this needs {error.name}, which comes with the '{extra}' extra; "
            f"in butfor's checkout, run: pip install '.[{extra}]'"
        ) from error
