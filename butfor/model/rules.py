"""Today's rules about what may run: limits, properties' ranges, the arms that are refused, and what engines can do.

They apply to whatever is about to be simulated, and never to reading. So a release can tighten them, and the datasets
that earlier releases wrote stay readable.
"""

from butfor.model.arms.resolving import blaming_arm
from butfor.model.arms.rules import check_arm
from butfor.model.checks import check_sizes
from butfor.model.engines import require_capable
from butfor.model.experiment import Experiment
from butfor.model.limits import LIMITS, require_within
from butfor.model.scene import Scene


def require_may_run(experiment: Experiment) -> None:
    """Raise `InputError` unless this release may simulate an experiment, whether it is new or stored."""
    scene = experiment.scene
    check_scene_rules(scene)
    require_within(len(experiment.arms), LIMITS.arms, "arms")
    require_within(experiment.repeats, LIMITS.repeats, "repeats")
    for arm in experiment.arms:
        with blaming_arm(arm.text):
            check_arm(arm.interventions, scene)
    require_capable(experiment.engine, scene, targets={target.name for target in experiment.targets})


def check_scene_rules(scene: Scene) -> None:
    """Refuse a well-formed scene that is over a limit, or has a property that is sure to leave its range."""
    check_sizes(scene, LIMITS)
    for variable in scene.equations:
        require_within(max(node.width for node in variable.equation), LIMITS.vector, "numbers in a vector")
        if variable.spec:
            variable.spec.require_all(variable.name, variable.equation)
