"""The physics engines. Each is imported only when it is asked for."""

from importlib import import_module

from butfor.sim.engines.protocol import Engine


def engine_type(name: str) -> type[Engine]:
    """The class of the engine that lives in the package of this name."""
    engine: type[Engine] = import_module(f"{__name__}.{name}").ENGINE
    return engine
