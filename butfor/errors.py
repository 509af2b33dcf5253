"""The two ways in which butfor reports a problem, and the checks of arguments that all packages share."""

import difflib
import importlib
import numbers
from collections.abc import Iterable
from types import ModuleType


class InputError(ValueError):
    """A scene, recipe, argument or folder cannot be used. The command line exits 2."""


class RunError(RuntimeError):
    """Work failed after it started, or stored data is damaged. The command line exits 1."""


def suggest(name: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown name: the nearest known names, or else the first few."""
    names = list(known)
    if near := difflib.get_close_matches(name, names, n=3):
        return f"did you mean {' or '.join(map(repr, near))}?"
    if not names:
        return "there are none"
    return f"choose from {', '.join(names[:20])}{', ...' if len(names) > 20 else ''}"


def require_whole(least: int, **values: object) -> None:
    for name, value in values.items():
        if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < least:
            raise InputError(f"{name} must be a whole number from {least} up, not {value!r}")


def read_count(name: str, given: object, least: int = 1) -> int:
    """A whole number, which a recipe or a flag may give as text."""
    require_whole(least, **{name: int(str(given)) if str(given).isdecimal() else given})
    return int(str(given))


def listed(names: str | Iterable[str]) -> list[str]:
    """One name or several, each once."""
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
