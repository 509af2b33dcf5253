"""The physics engines, and the rules that they share. Each engine is imported only when it is asked for."""

import functools
from importlib import import_module

from butfor.installation import require_simulation
from butfor.model.engines import engine_spec
from butfor.sim.engines.protocol import Engine
from butfor.sim.engines.self_check import check_engine


@functools.cache
def engine_type(name: str) -> type[Engine]:
    """The class of a registered engine. One that uses its library's internals has first passed the self-check."""
    spec = engine_spec(name)
    require_simulation()
    engine: type[Engine] = getattr(import_module(spec.module), spec.class_name)
    if engine.library is not None:
        check_engine(engine, engine.library)
    return engine
