"""The decorators that compile butfor's inner loops with Numba.

Fast-math stays off, so results do not depend on the CPU's instructions. Division by zero gives inf or NaN, as in NumPy.
"""

import functools
import inspect
from collections.abc import Callable, Hashable
from typing import Any, Protocol, TypeVar, cast

import numba
import numpy as np
from numba.extending import overload, register_jitable

from butfor.compiled.cache import load_or_compile

Function = TypeVar("Function", bound=Callable[..., Any])

_ONLY_CALLED_BY_COMPILED_CODE = {"error_model": "numpy", "no_cfunc_wrapper": True}


class Callback(Protocol):
    """A compiled function with C's calling convention."""

    address: int


def kernel(function: Function) -> Function:
    """Make an entry point to compiled code, which runs without the GIL. Other kernels may call it too.

    It is compiled when it is first called with each combination of types, and the machine code is kept on disk.
    """
    parameters = inspect.signature(function)
    parameter_count = len(parameters.parameters)
    by_type_key: dict[Hashable, Callable[..., Any]] = {}

    @functools.cache
    def specialise(signature: tuple[numba.types.Type, ...]) -> Callable[..., Any]:
        decorator = functools.partial(numba.njit, [signature], nogil=True, error_model="numpy")
        return cast(Callable[..., Any], load_or_compile(function, signature, decorator))

    @functools.wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        if keywords or len(arguments) != parameter_count:
            bound = parameters.bind(*arguments, **keywords)
            bound.apply_defaults()
            arguments = bound.args
        key = _type_key(arguments)
        compiled = by_type_key.get(key)
        if compiled is None:
            compiled = specialise(tuple(numba.typeof(argument) for argument in arguments))
            by_type_key[key] = compiled
        return compiled(*arguments)

    overload(call, jit_options=_ONLY_CALLED_BY_COMPILED_CODE, strict=False)(lambda *arguments, **keywords: function)
    return cast(Function, call)


def routine(function: Function) -> Function:
    """Let compiled code call a function, which stays an ordinary one for Python.

    It counts no references, which would cost more than its work. So it cannot allocate an array, and must not return
    one to a kernel.
    """
    return cast(Function, register_jitable(_nrt=False, **_ONLY_CALLED_BY_COMPILED_CODE)(function))


def inlined(function: Function) -> Function:
    """Make a `routine` that is always inlined, so that its SIMD arguments stay in registers."""
    return cast(Function, register_jitable(_nrt=False, forceinline=True, **_ONLY_CALLED_BY_COMPILED_CODE)(function))


def callback(signature: Any) -> Callable[[Callable[..., Any]], Callback]:
    """Return a decorator that compiles a function at once, or loads it from disk, for C code to call.

    Args:
        signature: Numba's signature of the C function, such as `types.void(types.intp)`.
    """

    def decorate(function: Callable[..., Any]) -> Callback:
        decorator = functools.partial(numba.cfunc, signature, error_model="numpy")
        return cast(Callback, load_or_compile(function, signature, decorator))

    return decorate


def _type_key(values: tuple[Any, ...]) -> Hashable:
    """Return a key that differs wherever the values' Numba types do, in a fraction of the time of `numba.typeof`."""
    key: list[object] = [type(values)]
    for value in values:
        kind = type(value)
        if kind is np.ndarray:
            key.append((value.dtype, value.ndim, value.flags.num))
        elif kind is float or kind is bool or (kind is int and value.bit_length() < 64):
            key.append(kind)
        elif isinstance(value, tuple):
            key.append(_type_key(value))
        else:
            key.append(numba.typeof(value))
    return tuple(key)
