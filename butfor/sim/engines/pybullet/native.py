"""PyBullet's C interface, for Python and for compiled code.

The `pybullet` module is a thin wrapper over these functions. Calling them directly lets a compiled loop take the steps,
prints no banner, and leaves the module's client numbers to the user's own code.
"""

import ctypes
from importlib.util import find_spec
from typing import Any, Self

import llvmlite.binding
import numpy as np
from numba import types

from butfor.errors import import_extra

LIBRARY = ctypes.CDLL((find_spec("pybullet") or import_extra("pybullet", "pybullet").__spec__).origin)  # type: ignore[union-attr]

TYPES = {"p": types.intp, "i": types.int32, "d": types.float64, "v": types.void}
RENDERER_PLUGIN = 2

_idle: list[int] = []


def external(name: str, signature: str) -> Any:
    """A C function for compiled code. The signature is the result and then the arguments, as keys of `TYPES`."""
    llvmlite.binding.add_symbol(name, ctypes.cast(getattr(LIBRARY, name), ctypes.c_void_p).value)
    result, *arguments = (TYPES[letter] for letter in signature.replace(" ", ""))
    return types.ExternalFunction(name, result(*arguments))


submit = external("b3SubmitClientCommand", "i pp")
"""A direct client runs a command at once, so there is nothing to wait for."""


def _argument(value: Any) -> Any:
    if isinstance(value, float):
        return ctypes.c_double(value)
    if isinstance(value, tuple | list):
        return (ctypes.c_double * len(value))(*value)
    return ctypes.c_void_p(value.ctypes.data) if isinstance(value, np.ndarray) else value


def call(name: str, *arguments: Any, result: Any = ctypes.c_int) -> Any:
    """Call a C function. A float is a double, a list or tuple is an array of doubles, and an array is its address."""
    function = getattr(LIBRARY, name)
    function.restype = result
    return function(*map(_argument, arguments))


class Command:
    """One request to a client, which holds only one at a time."""

    def __init__(self, client: int, name: str, *arguments: Any) -> None:
        self.client = ctypes.c_void_p(client)
        self.handle = ctypes.c_void_p(call(name, self.client, *arguments, result=ctypes.c_void_p))

    def set(self, name: str, *arguments: Any) -> Self:
        call(name, self.handle, *arguments)
        return self

    def answer(self) -> ctypes.c_void_p:
        """Run the command."""
        status = call("b3SubmitClientCommandAndWaitStatus", self.client, self.handle, result=ctypes.c_void_p)
        return ctypes.c_void_p(status)

    def submit(self, reader: str = "b3GetStatusType") -> int:
        """Run the command, and read one number from its answer."""
        return int(call(reader, self.answer()))


def take_client() -> int:
    """A client of one's own. Opening one is slow, so a process keeps those that are given back."""
    try:
        return _idle.pop()
    except IndexError:
        client = int(call("b3ConnectPhysicsDirect", result=ctypes.c_void_p))
    # The renderer would make a mesh for every body, which is most of the cost of building a world.
    Command(client, "b3CreateCustomCommand").set("b3CustomCommandUnloadPlugin", RENDERER_PLUGIN).submit()
    return client


def give_back(client: int) -> None:
    _idle.append(client)
