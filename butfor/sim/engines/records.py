"""Typed views of the records that compiled code works on.

A record is declared once, as a class of annotated fields. mypy reads the class, and `struct_of` turns it into a layout
for NumPy and Numba. The class has no instances: compiled code sees a struct by reference, and Python a NumPy record.
"""

import functools
from typing import Annotated, Any, Protocol, Self, TypeVar, get_args, get_origin, get_type_hints

import numpy as np
from numpy.typing import NDArray

from butfor.compiled.structs import Struct

Element = TypeVar("Element")

Byte = Annotated[int, "u1"]
Int32 = Annotated[int, "i4"]
"""An `Annotated` field names its own layout: a NumPy type code or a `Struct`."""

Table = NDArray[np.void]
"""An array of records, as Python sees it."""

SCALARS = {bool: "?", int: "i8", float: "f8"}


class CArray(Protocol[Element]):
    """A pointer in compiled code, which checks no bounds. `array + i` points to element `i`."""

    def __getitem__(self, index: int) -> Element: ...

    def __setitem__(self, index: int, value: Element) -> None: ...

    def __add__(self, offset: int) -> Self: ...

    def __int__(self) -> int: ...


@functools.cache
def struct_of(record: type, within: np.dtype[Any] | None = None) -> Struct:
    """The layout of a class whose fields are scalars, tuples of one scalar, or `CArray`s of those or of other records.

    The fields are packed in order as C would pack them, or else picked by name from the larger layout `within`.
    """
    hints = get_type_hints(record, include_extras=True)
    return Struct({name: _layout(hint) for name, hint in hints.items()}, within)


def table_of(record: type, *shape: int) -> Table:
    """An array of records whose fields are all zero."""
    return np.zeros(shape, struct_of(record).dtype)


def _layout(hint: Any) -> Any:
    """A field's annotation in the form that `Struct` takes."""
    origin = get_origin(hint)
    arguments = get_args(hint)
    if origin is Annotated:
        return arguments[1]
    if origin is CArray:
        return [_layout(arguments[0])]
    if origin is tuple:
        return f"{len(arguments)}{_layout(arguments[0])}"
    return SCALARS[hint] if hint in SCALARS else struct_of(hint)
