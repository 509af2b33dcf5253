"""An experiment, packed for another machine."""

import pickle
import sys
from dataclasses import dataclass
from pathlib import Path

import cloudpickle

from butfor.errors import InputError
from butfor.model.experiment import Experiment


@dataclass(frozen=True)
class Parcel:
    """A scene's functions travel inside it. The modules that they import are looked for where they were found here."""

    pickled: bytes
    import_path: tuple[str, ...]

    @classmethod
    def of(cls, experiment: Experiment) -> "Parcel":
        folders = sys.path if experiment.scene.functions else ()
        try:
            return cls(cloudpickle.dumps(experiment), tuple(str(Path(each).absolute()) for each in folders))
        except (pickle.PicklingError, TypeError) as error:
            raise InputError(
                f"a function that scene {experiment.scene.name!r} calls cannot be sent to another machine: {error}; "
                "define it in a module that the scene's file imports"
            ) from None

    def open(self) -> Experiment:
        sys.path.extend(folder for folder in self.import_path if folder not in sys.path)
        experiment: Experiment = pickle.loads(self.pickled)
        return experiment
