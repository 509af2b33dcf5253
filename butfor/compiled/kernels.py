"""How butfor compiles its inner loops. Fast-math stays off, so results do not depend on the CPU's instructions."""

import contextlib
import functools
import hashlib
import pickle
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba import types
from numba.core import compiler
from numba.core.caching import FunctionCache
from numba.core.ccallback import CFunc
from numba.core.codegen import JITCodeLibrary
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys
from numba.core.serialize import dumps
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin

Function = TypeVar("Function", bound=Callable[..., Any])

PACKAGE = Path(__file__).parents[1]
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
    """Let compiled code call a function that allocates nothing, by position.

    It is optimised and turned into machine code only as a part of each kernel, which is much quicker to build.
    """

    @functools.cache
    def lowered(*arguments: Any) -> Any:
        flags, target = compiler.Flags(), cpu_target.target_context
        flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = flags.no_rewrites = True
        flags.error_model = "numpy"
        library = _Unbuilt(target.codegen(), function.__qualname__)
        return compiler.compile_extra(cpu_target.typing_context, target, function, arguments, None, flags, {}, library)

    def emit(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        result = lowered(*signature.args)
        context.add_linking_libs([result.library])
        return context.call_internal(builder, result.fndesc, signature, given)

    class Typing(AbstractTemplate):  # type: ignore[misc]
        key = function

        def generic(self, arguments: Any, _: Any) -> Any:
            return lowered(*map(types.unliteral, arguments)).signature

    infer_global(function, types.Function(Typing))
    lower_builtin(function, types.VarArg(types.Any))(emit)
    return function


class _Unbuilt(JITCodeLibrary):  # type: ignore[misc]
    """Code that is only ever linked into other code."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _Cache(FunctionCache):  # type: ignore[misc]
    """One file for each signature and kind of CPU, replaced in one move, so that any number of processes can share it.

    Numba's own cache writes an index and then numbered files, and in between a reader can find another's machine code.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        # Numba watches only the function's own file, but the machine code holds callees and constants from others.
        self._stamp = source_stamp(Path(function.__code__.co_filename)).encode()

    def _path(self, signature: Any, codegen: Any) -> Path:
        key = hashlib.sha256(repr(self._index_key(signature, codegen)).encode()).hexdigest()
        return Path(self.cache_path, f"{self._impl.filename_base}.{key[:16]}.nbc")

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba would first import all that it needs to compile, which takes longer than the rest of a short run.
        rtsys.initialize(context)
        with contextlib.suppress(OSError):
            stamp, _, code = self._path(signature, context.codegen()).read_bytes().partition(b" ")
            if stamp == self._stamp:
                return self._impl.rebuild(context, pickle.loads(code))
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        if self._impl.check_cachable(result):
            path = self._path(signature, result.codegen)
            with contextlib.suppress(OSError), self._cache_file._open_for_write(str(path)) as file:
                file.write(self._stamp + b" " + dumps(self._impl.reduce(result)))


def _cached(compiled: Any, function: Callable[..., Any]) -> Any:
    # Numba raises this when it can write nowhere. Each process then compiles for itself.
    with contextlib.suppress(RuntimeError):
        compiled._cache = _Cache(function)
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
