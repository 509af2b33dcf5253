"""How butfor compiles its inner loops. Fast-math stays off, so results do not depend on the CPU's instructions."""

import functools
import hashlib
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.ccallback import CFunc

Function = TypeVar("Function", bound=Callable[..., Any])

PACKAGE = Path(__file__).parent
IMPORT = re.compile(r"^(?:from ([\w.]+) import (\([^)]*\)|.*)|import ([\w.]+))", re.MULTILINE)


def kernel(function: Function) -> Function:
    """Compile on first call, keep the result on disk, and run without the GIL.

    Where the package cannot be written to, Numba keeps the result in the user's cache folder or in `NUMBA_CACHE_DIR`.
    """
    return cast(Function, _cached(numba.njit(nogil=True, error_model="numpy")(function), function))


def callback(signature: Any) -> Callable[[Callable[..., Any]], Any]:
    """Compile a function now, or load it from disk, for C code to call at its `address`."""

    def build(function: Callable[..., Any]) -> Any:
        options = {"error_model": "numpy"}
        compiled = _cached(CFunc(function, (signature.args, signature.return_type), {}, options), function)
        compiled.compile()
        return compiled

    return build


def routine(function: Function) -> Function:
    """Compile a function that allocates nothing and that only compiled code calls, which is quicker to build."""
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False, "no_rewrites": True}
    return cast(Function, numba.njit(error_model="numpy", **options)(function))


def _cached(compiled: Any, function: Callable[..., Any]) -> Any:
    compiled.enable_caching()
    # Numba watches only the function's own file, but the machine code also holds callees and constants from others.
    compiled._cache._cache_file._source_stamp = source_stamp(Path(function.__code__.co_filename))
    return compiled


@functools.cache
def source_stamp(file: Path) -> str:
    """A hash of a file, of the butfor modules that it imports however indirectly, and of libraries' versions."""
    files, parts = [file], set()
    for source in files:
        text = source.read_text(encoding="utf-8")
        parts.add(text)
        for origin, members, whole in IMPORT.findall(text):
            top, *inner = (origin or whole).split(".")
            if top != PACKAGE.name:
                parts.add(f"{top} {getattr(sys.modules.get(top), '__version__', '')}")
                continue
            module = PACKAGE.joinpath(*inner)
            named = [module.with_suffix(".py"), *(module / f"{name}.py" for name in re.findall(r"\w+", members))]
            files.extend(path for path in named if path not in files and path.is_file())
    return hashlib.sha256("\0".join(sorted(parts)).encode()).hexdigest()
