"""An engine that uses its library's internals proves itself before use, or refuses with advice."""

import ctypes
import time
from importlib import metadata

import numpy as np
import pytest

from butfor.errors import RunError
from butfor.model.failures import Failure
from butfor.sim.engines import engine_type
from butfor.sim.engines.libraries import Library
from butfor.sim.engines.self_check import check_engine

LIBRARY = Library("NumPy", "numpy", known_to_work="0.1")
ADVICE = rf"installed NumPy {metadata.version('numpy')} does not work.*Version 0.1 is known to work.*'numpy==0.1'"


def test_a_sound_engine_passes_quickly(engine):
    check_engine(engine_type(engine), LIBRARY)
    began = time.thread_time()
    check_engine(engine_type(engine), LIBRARY)
    assert time.thread_time() - began < 0.1


@pytest.mark.parametrize(
    ("parameter", "factor", "complaint"),
    [
        ("gravity", 0.9, "falling ball's speed is 0.9 and should be 1"),
        ("friction", 0.0, "sliding box"),
        ("mass", 2.0, "floor's impulse"),
        ("restitution", 0.5, "rebound"),
        ("strength", 2.0, "driven slider"),
        ("gravity", np.nan, "problem failed as"),
    ],
)
def test_an_engine_that_misreads_a_parameter_is_refused(engine, parameter, factor, complaint):
    class Sabotaged(engine_type(engine)):
        def start(self, worlds, parameters, state, joint_state):
            super().start(worlds, {**parameters, parameter: parameters[parameter] * factor}, state, joint_state)

    with pytest.raises(RunError, match=ADVICE) as refusal:
        check_engine(Sabotaged, LIBRARY)
    assert complaint in str(refusal.value)


def test_a_broken_engine_is_refused_each_time_that_it_is_asked_for(monkeypatch):
    def fail_at_once(self, *_):
        self.failure[:] = Failure.TUNNELLED

    monkeypatch.setattr(engine_type("mujoco"), "advance", fail_at_once)
    engine_type.cache_clear()
    for _ in range(2):
        with pytest.raises(RunError, match=r"MuJoCo .* failed as 'tunnelled'.* known to work; run: pip install"):
            engine_type("mujoco")


def test_a_missing_symbol_gives_the_same_advice():
    with pytest.raises(RunError, match=ADVICE), LIBRARY.looking_up("the symbol 'no_such_function'"):
        ctypes.CDLL(None).no_such_function  # noqa: B018
