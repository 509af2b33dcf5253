"""How butfor compiles its inner loops."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile on first call, keep the result on disk, and run without the GIL.

    Fast-math stays off, so that results do not depend on the CPU's vector instructions.
    """
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))
