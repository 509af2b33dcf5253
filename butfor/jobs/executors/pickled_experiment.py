"""An experiment, pickled for another machine."""

import pickle
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import cloudpickle

from butfor.errors import InputError
from butfor.model.experiment import Experiment


@dataclass(frozen=True)
class PickledExperiment:
    """An experiment with the Python functions that its scene calls.

    Attributes:
        pickled: The experiment, and those functions by value.
        import_path: The sender's `sys.path`, where the receiver looks for the modules that the functions import.
    """

    pickled: bytes
    import_path: tuple[str, ...]

    @classmethod
    def of(cls, experiment: Experiment) -> Self:
        try:
            pickled = cloudpickle.dumps(experiment)
        except (pickle.PicklingError, TypeError, RuntimeError) as error:
            raise InputError(
                f"a function that scene {experiment.scene.name!r} calls cannot be sent to another machine: {error}; "
                "define it in a module that the scene's file imports"
            ) from None
        folders = sys.path if experiment.scene.functions else ()
        return cls(pickled, tuple(str(Path(folder).absolute()) for folder in folders))

    def load(self) -> Experiment:
        """The experiment. The sender's folders are added to this process's `sys.path`."""
        sys.path.extend(folder for folder in self.import_path if folder not in sys.path)
        experiment: Experiment = pickle.loads(self.pickled)
        return experiment
