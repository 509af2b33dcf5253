"""PyBullet's C interface (`PhysicsClientC_API.h`), for Python and for compiled code.

The `pybullet` module is a thin wrapper over these functions. Calling them directly lets a compiled loop take the steps,
prints no banner, and leaves the module's client numbers to the user's own code.
"""

import ctypes
import functools
from collections.abc import Callable, Sequence
from importlib.util import find_spec
from typing import Self, cast

import llvmlite.binding
import numpy as np
from numba import types

from butfor.errors import import_extra
from butfor.sim.engines.libraries import Library

PYBULLET = Library("PyBullet", "pybullet", known_to_work="3.2.7")

POINTER = types.intp
INT = types.int32
DOUBLE = types.float64
VOID = types.void

RENDERER_PLUGIN = 2

Argument = int | float | Sequence[float] | np.ndarray | ctypes.c_void_p | None

_idle_clients: list[int] = []


def _load_shared_library() -> ctypes.CDLL:
    """Open the module's shared library without importing it, which would print the banner."""
    spec = find_spec("pybullet")
    if spec is None:
        return ctypes.CDLL(import_extra("pybullet", "pybullet").__file__)
    return ctypes.CDLL(spec.origin)


_SHARED_LIBRARY = _load_shared_library()


@functools.cache
def _look_up(name: str, returns: type = ctypes.c_int) -> "ctypes._NamedFuncPointer":
    with PYBULLET.looking_up(f"the C function {name}"):
        function = _SHARED_LIBRARY[name]
    function.restype = returns
    return function


def c_function(name: str, arguments: Sequence[types.Type], *, returns: types.Type = INT) -> Callable[..., int]:
    """Declare one of Bullet's functions for compiled code. Handles and addresses are plain integers there."""
    llvmlite.binding.add_symbol(name, ctypes.cast(_look_up(name), ctypes.c_void_p).value)
    return cast(Callable[..., int], types.ExternalFunction(name, returns(*arguments)))


submit = c_function("b3SubmitClientCommand", [POINTER, POINTER])
"""Run a client's command from compiled code. A direct client does so at once, so there is nothing to wait for."""


def _to_c(value: Argument) -> object:
    if isinstance(value, float):
        return ctypes.c_double(value)
    if isinstance(value, (tuple, list)):
        return (ctypes.c_double * len(value))(*value)
    if isinstance(value, np.ndarray):
        return ctypes.c_void_p(value.ctypes.data)
    return value


def call(name: str, *arguments: Argument, returns: type = ctypes.c_int) -> int:
    """Call one of Bullet's functions from Python.

    A float is passed as a double, a list or tuple as an array of doubles, and a NumPy array as its address.
    """
    result: int = _look_up(name, returns)(*map(_to_c, arguments))
    return result


class Command:
    """A request to a client, begun by the C function `name`. A client holds only one at a time."""

    def __init__(self, client: int, name: str, *arguments: Argument) -> None:
        self.client = ctypes.c_void_p(client)
        self.address = call(name, self.client, *arguments, returns=ctypes.c_void_p)
        self.handle = ctypes.c_void_p(self.address)

    def set(self, name: str, *arguments: Argument) -> Self:
        """Fill in a part of the command, with the C function `name`."""
        call(name, self.handle, *arguments)
        return self

    def submit(self) -> ctypes.c_void_p:
        """Run the command, and return the handle of its status."""
        status = call("b3SubmitClientCommandAndWaitStatus", self.client, self.handle, returns=ctypes.c_void_p)
        return ctypes.c_void_p(status)

    def submit_and_read(self, getter: str) -> int:
        """Run the command, and return the number that the C function `getter` reads from its status."""
        return call(getter, self.submit())


def take_client() -> int:
    """The handle of a direct client that nobody else uses. Opening one is slow, so those given back are reused."""
    try:
        return _idle_clients.pop()
    except IndexError:
        client = call("b3ConnectPhysicsDirect", returns=ctypes.c_void_p)
    # Bullet's renderer would make a mesh for every body, which is most of the cost of building a world.
    Command(client, "b3CreateCustomCommand").set("b3CustomCommandUnloadPlugin", RENDERER_PLUGIN).submit()
    return client


def give_back_client(client: int) -> None:
    _idle_clients.append(client)
