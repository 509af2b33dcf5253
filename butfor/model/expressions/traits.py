"""The one table of what is true of each operation. Code asks through the accessors of `programs.Node`.

Datasets store operations by name, so a name never changes.
"""

from dataclasses import dataclass

from butfor.model.expressions.operators import OPERATORS


@dataclass(frozen=True, kw_only=True)
class Traits:
    """What is true of one operation.

    Attributes:
        pure: It is one of `OPERATORS`, a function of its arguments alone.
        leaf: It has no arguments.
        draws: It is a uniform draw.
        reduction: It turns a value of each frame into an outcome.
        per_frame: It has a new value in each frame, whatever its arguments do.
        per_step: It has a new value in each physics step.
        reads_variable: Its `name` can be that of a variable, whose present or previous value it gives.
        reads_motion: It gives the present state or contacts of bodies.
        reads_rollout: It gives something of its own rollout at the present moment.
        logical: Its value is yes or no.
        keeps_logical: Its value is yes or no if its argument's is.
        zero_if_first_is: Its value is zero if its first argument is.
        zero_if_any_is: Its value is zero if any argument is.
    """

    pure: bool = False
    leaf: bool = False
    draws: bool = False
    reduction: bool = False
    per_frame: bool = False
    per_step: bool = False
    reads_variable: bool = False
    reads_motion: bool = False
    reads_rollout: bool = False
    logical: bool = False
    keeps_logical: bool = False
    zero_if_first_is: bool = False
    zero_if_any_is: bool = False


TRAITS: dict[str, Traits] = {
    **{name: Traits(pure=True, logical=operator.logical) for name, operator in OPERATORS.items()},
    "multiply": Traits(pure=True, zero_if_first_is=True, zero_if_any_is=True),
    "logical_and": Traits(pure=True, logical=True, zero_if_first_is=True, zero_if_any_is=True),
    "divide": Traits(pure=True, zero_if_first_is=True),
    "negative": Traits(pure=True, zero_if_first_is=True),
    # The numbers in the node's `value`.
    "constant": Traits(leaf=True),
    # Component `value[0]` of its argument.
    "item": Traits(keeps_logical=True, zero_if_first_is=True),
    # A uniform draw called `name`, made once in an episode or once in each frame.
    "noise": Traits(leaf=True, draws=True),
    "frame_noise": Traits(leaf=True, draws=True, per_frame=True),
    # The seconds since the rollout began.
    "time": Traits(leaf=True, per_step=True, reads_rollout=True),
    # The present value of the variable, or of the piece of state, `name`.
    "variable": Traits(leaf=True, reads_variable=True, reads_rollout=True),
    "state": Traits(leaf=True, per_step=True, reads_motion=True, reads_rollout=True),
    # Whether the two bodies in `name`, which a space separates, touched during the last frame.
    "touching": Traits(leaf=True, per_frame=True, reads_motion=True, reads_rollout=True, logical=True),
    # The variable or state `name` a frame ago. At frame 0 it is its argument.
    "previous": Traits(per_frame=True, reads_variable=True),
    # Its argument as at the start of the frame.
    "each_frame": Traits(per_frame=True, keeps_logical=True, zero_if_first_is=True),
    # The share of the physics step that lies between its two arguments, which are times.
    "window": Traits(per_step=True),
    # The author's Python function `name`.
    "call": Traits(),
    # In an arm, the reading `name` of the observational rollout.
    "factual": Traits(leaf=True),
    "final": Traits(reduction=True, keeps_logical=True),
    "ever": Traits(reduction=True, logical=True),
    "first_time": Traits(reduction=True),
    "highest": Traits(reduction=True, keeps_logical=True),
    "lowest": Traits(reduction=True, keeps_logical=True),
}
