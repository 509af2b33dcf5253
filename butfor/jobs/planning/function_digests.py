"""Digests of the Python functions that a scene calls: of their code, and of the helpers and data that it reaches.

A digest does not depend on comments, docstrings, layout, the names of local variables or where a file lies.
Of the author's modules, classes, objects and tables it covers only the members that the code names.
"""

import dis
import hashlib
import os
import platform
import site
import sys
import sysconfig
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from enum import Enum
from functools import cache, cached_property, partial
from numbers import Number
from pathlib import Path, PurePath
from types import BuiltinFunctionType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from butfor.datasets.storage.manifest import DIGEST_DIGITS, FunctionDigest

MOST_VALUES = 10**6
"""A function that reaches more Python objects than this gets no digest. An array counts as one."""

_PYTHON = f"{platform.python_implementation()} {platform.python_version()}{' -O' if sys.flags.optimize else ''}"
_LAYOUT_OPCODES = ("NOP", "EXTENDED_ARG")
_UNPACKING_OPCODES = ("DICT_MERGE", "DICT_UPDATE")
_WHOLE_TABLE_METHODS = ("items", "values")
_SPECIAL_METHODS = ("__call__", "__getitem__")
_NAMESPACES = ("SimpleNamespace", "Namespace")
"""The standard library's objects that only hold data. Its others, such as loggers, belong to one process."""


def function_digests(functions: Mapping[str, Callable[..., Any]]) -> dict[str, FunctionDigest]:
    """A digest for each function's code, and for each name that it reaches, under keys such as "policy.helper.GAIN"."""
    digests: dict[str, FunctionDigest] = {}
    for name, function in functions.items():
        try:
            digests |= _digests_of(name, function)
        except Exception:  # The walk runs other code's `__getstate__` and `__array__`, which may fail in any way.
            digests[name] = FunctionDigest(digest="", context="cannot be read")
    return digests


def _digests_of(name: str, function: Callable[..., Any]) -> dict[str, FunctionDigest]:
    """Walk until no further member turns up, since the code of one member may name another."""
    named = frozenset(_SPECIAL_METHODS)
    while True:
        walk = _Walk(named)
        walk.visit(function, _Place(name))
        if walk.names_in_code <= named:
            return {key: part.finished() for key, part in walk.parts.items()}
        named |= walk.names_in_code


@dataclass
class _Part:
    """A digest in the making."""

    hash: "hashlib._Hash" = field(default_factory=hashlib.sha256)
    context: set[str] = field(default_factory=set)

    def add(self, *facts: object) -> None:
        self.hash.update(repr(facts).encode())

    def finished(self) -> FunctionDigest:
        return FunctionDigest(digest=self.hash.hexdigest()[:DIGEST_DIGITS], context=", ".join(sorted(self.context)))


@dataclass(frozen=True)
class _Place:
    """Where a value was found.

    Attributes:
        key: The part that it belongs to.
        only_arrays: Whether only arrays and the author's code count there. So it is inside an installed library's
            object, where the rest may be addresses and timings.
        folder: The folder of the function that reached it, where a file that it names may lie.
    """

    key: str
    only_arrays: bool = False
    folder: Path = Path()

    def inside(self, name: str) -> "_Place":
        return self if self.only_arrays else replace(self, key=f"{self.key}.{name}")


class _Walk:
    """Visits all that one function reaches, and adds each value to the part for the name that holds it.

    Attributes:
        names_in_code: The attributes, variables and texts that the author's code which it has met refers to.
    """

    def __init__(self, named: frozenset[str]) -> None:
        """`named` are the members to follow."""
        self._named = named
        self.names_in_code: set[str] = set()
        self.parts: dict[str, _Part] = defaultdict(_Part)
        self._ancestors: set[int] = set()
        self._definitions: set[object] = set()
        self._visited = 0

    def visit(self, value: object, place: _Place) -> None:
        self._visited += 1
        if self._visited > MOST_VALUES:
            raise OverflowError
        if id(value) not in self._ancestors:
            self._ancestors.add(id(value))
            self._visit_by_type(value, place)
            self._ancestors.remove(id(value))

    def _visit_by_type(self, value: Any, place: _Place) -> None:
        part = self.parts[place.key]
        match value:
            case None | Number() | np.generic() | bytes() | bytearray() | range() | slice() | Enum():
                if not place.only_arrays:
                    part.add(value.item() if isinstance(value, np.generic) else value)
            case str() | PurePath():
                self._visit_text(str(value), place)
            case list() | tuple() | deque():
                part.add("sequence", 0 if place.only_arrays else len(value))
                for item in value:
                    self.visit(item, place)
            case set() | frozenset():
                # Only these sort alike in every process.
                self.visit(sorted((item for item in value if isinstance(item, str | Number)), key=repr), place)
            case dict():
                self._visit_table(value, place)
            case FunctionType() | type():
                self._visit_definition(value, place)
            case CodeType():
                self._visit_code(value, place)
            case ModuleType():
                self._visit_module(value, place)
            case MethodType():
                self.visit(value.__func__, place)
                self.visit(value.__self__, place.inside("self"))
            case BuiltinFunctionType() | np.ufunc():
                part.add(value.__name__)
                if isinstance(owner := getattr(value, "__self__", None), np.ndarray | dict):
                    self.visit(owner, place)
            case partial():
                self.visit((value.func, value.args, value.keywords), place)
            case property():
                self.visit(value.fget, place)
            case cached_property():
                self.visit(value.func, place)
            case _ if hasattr(type(value), "__array__"):
                # A tensor may carry a gradient, or lie on another device.
                self._visit_array(np.asarray(value.detach().cpu() if hasattr(value, "detach") else value), place)
            case _:
                self._visit_object(value, place)

    def _visit_table(self, table: dict[Any, Any], place: _Place) -> None:
        """Where the code only picks entries by name, the others count only by their arrays, as in shared settings."""
        if self._named.isdisjoint(table) or not self._named.isdisjoint(_WHOLE_TABLE_METHODS):
            self.visit(list(table.items()), place)
            return
        for key, entry in table.items():
            if key in self._named:
                self.visit(entry, place.inside(key))
            elif not isinstance(entry, str | Number | PurePath | None):
                self.visit(entry, replace(place, only_arrays=True))

    def _visit_members(self, members: Mapping[str, object], place: _Place, *, all_of_them: bool = False) -> None:
        for name, member in sorted(members.items()):
            is_machinery = name.startswith("__") and name not in _SPECIAL_METHODS
            if not is_machinery and (all_of_them or name in self._named):
                self.visit(member, place.inside(name))

    def _visit_array(self, array: np.ndarray[Any, Any], place: _Place) -> None:
        if array.dtype.names:
            # The padding between a record's fields is arbitrary.
            self.visit([array[name] for name in array.dtype.names], place)
        elif array.dtype.hasobject:
            self.visit(array.tolist(), place)
        else:
            self.parts[place.key].add(array.dtype.str, array.shape)
            self.parts[place.key].hash.update(array.tobytes())

    def _visit_text(self, text: str, place: _Place) -> None:
        """Text counts as it is, unless it is a path: then only the contents of a file of data count."""
        if place.only_arrays:
            return
        # Unlike Path's, these tests take any text, however long.
        if os.sep in text or os.path.isdir(text or os.curdir):  # noqa: PTH112
            self.parts[place.key].context.add("a path")
        else:
            self.parts[place.key].add(text)
        files = [path for path in (Path(text), place.folder / text) if os.path.isfile(path)]  # noqa: PTH113
        if files and files[0].suffix not in ("", ".py"):
            with suppress(OSError), files[0].open("rb") as file:
                contents = hashlib.file_digest(file, "sha256").digest()
                self.parts[f"the file in {place.key}"].add(contents)

    def _visit_definition(self, definition: FunctionType | type, place: _Place) -> None:
        if definition in self._definitions:
            self.parts[place.key].add(definition.__name__)
            return
        self._definitions.add(definition)
        if isinstance(definition, type):
            self._visit_class(definition, place)
        else:
            self._visit_function(definition, place)

    def _visit_function(self, function: FunctionType, place: _Place) -> None:
        code = function.__code__
        library = _library_of(function.__globals__.get("__name__"))
        instructions = list(_all_instructions(code))
        place = _Place(place.key, library is not None, Path(code.co_filename).parent)
        self.visit(code, place)
        self.visit((function.__defaults__, function.__kwdefaults__), place.inside("defaults"))
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            # A cell is empty until its variable is assigned.
            with suppress(ValueError):
                self.visit(cell.cell_contents, place.inside(name))
        if library:
            self.parts[place.key].context.add(library)
            return
        self.names_in_code.update(each.argval for each in instructions if _is_name_or_text(each))
        self._visit_members(vars(function), place)
        scopes: dict[str, Mapping[str, object]] = {"LOAD_GLOBAL": function.__globals__, "IMPORT_NAME": sys.modules}
        for opname, name in dict.fromkeys((each.opname, each.argval) for each in instructions if each.opname in scopes):
            if name in scopes[opname] and not name.startswith("__"):
                self.visit(scopes[opname][name], place.inside(name))

    def _visit_code(self, code: CodeType, place: _Place) -> None:
        part = self.parts[place.key]
        part.context.add(_PYTHON)
        instructions = [each for each in dis.get_instructions(code) if each.opname not in _LAYOUT_OPCODES]
        offsets = [each.offset for each in instructions]
        for instruction in instructions:
            part.add(instruction.opname)
            if instruction.opname in _UNPACKING_OPCODES:
                self.names_in_code.update(_WHOLE_TABLE_METHODS)
            if instruction.opcode in dis.hasconst:
                self.visit(code.co_consts[instruction.arg or 0], place)
            elif instruction.opcode in dis.hasname:
                part.add(instruction.argval)
            elif instruction.opcode in dis.hasjrel:
                part.add(int(np.searchsorted(offsets, instruction.argval)))
            else:
                part.add(instruction.arg)

    def _visit_module(self, module: ModuleType, place: _Place) -> None:
        if _library_of(module.__name__):
            self.parts[place.key].add(module.__name__)
        else:
            self._visit_members(vars(module), place)

    def _visit_class(self, kind: type, place: _Place) -> None:
        for ancestor in kind.__mro__[:-1]:
            if library := _library_of(ancestor.__module__):
                self.parts[place.key].add(ancestor.__name__)
                self.parts[place.key].context.add(library)
                continue
            self._visit_members(vars(ancestor), place, all_of_them=place.only_arrays or _extends_library(kind))

    def _visit_object(self, value: Any, place: _Place) -> None:
        kind = type(value)
        library = _library_of(kind.__module__)
        if library and hasattr(value, "__wrapped__"):
            self.visit(value.__wrapped__, place)
            return
        self.visit(kind, place)
        if library == _PYTHON and kind.__name__ not in _NAMESPACES:
            return
        # A TorchScript model cannot be pickled, but lists its weights.
        is_torch_script = kind.__module__.startswith("torch.jit") and hasattr(kind, "state_dict")
        state = value.state_dict() if is_torch_script else value.__getstate__()
        if library not in (None, _PYTHON):
            self.visit(state, replace(place, only_arrays=True))
        elif isinstance(state, dict):
            self._visit_members(state, replace(place, only_arrays=False), all_of_them=_extends_library(kind))
        else:
            self.visit(state, place)


def _extends_library(kind: type) -> bool:
    """Whether a class has a base from an installed library, whose code may use any of its members."""
    return any(_library_of(ancestor.__module__) not in (None, _PYTHON) for ancestor in kind.__mro__)


def _is_name_or_text(instruction: dis.Instruction) -> bool:
    is_text = instruction.opcode in dis.hasconst and isinstance(instruction.argval, str)
    return is_text or instruction.opcode in dis.hasname


def _all_instructions(code: CodeType) -> Iterator[dis.Instruction]:
    """The instructions of a function, and of the functions and comprehensions inside it."""
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _all_instructions(constant)


@cache
def _library_of(module: str | None) -> str | None:
    """The name and version of the installed library that has a module, or None for the author's own code."""
    package = (module or "").partition(".")[0]
    if package == "__main__":
        # On a worker, the module of this name is not the script that defined the function.
        return None
    loaded = sys.modules.get(package)
    file = getattr(loaded, "__file__", None) or next(iter(getattr(loaded, "__path__", ())), None)
    if file is None:
        return _PYTHON if package in sys.stdlib_module_names else None
    installed = [*site.getsitepackages(), site.getusersitepackages()]
    if package == "butfor" or any(Path(file).is_relative_to(folder) for folder in installed):
        return f"{package} {getattr(loaded, '__version__', '')}".strip()
    in_standard_library = Path(file).is_relative_to(sysconfig.get_path("stdlib"))
    return _PYTHON if in_standard_library else None
