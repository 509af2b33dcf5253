"""A program that does all that needs no simulator: `python reading.py DATASET...` prints a digest of each result."""

import hashlib
import sys

import numpy as np

import butfor

LOADERS = ("Groups", "Pairs", "Clips", "Transitions", "Graphs")


def digest(result):
    """Return a digest of an array, or of a nested dictionary of arrays."""
    if isinstance(result, dict):
        content = repr({name: digest(value) for name, value in result.items()}).encode()
    else:
        content = np.asarray(result).tobytes()
    return hashlib.sha256(content).hexdigest()


def read(folder):
    dataset = butfor.load(folder)
    print("group", digest(dataset[0].counterfactual.position))
    print(
        "drawn", digest(dataset.draw(0, frames=slice(0, 2), resolution=24, channels=["rgb", "depth", "mask", "flow"]))
    )

    train, _ = butfor.split(0.9, 0.1)
    print("split", digest(train.groups(dataset)))
    for name in LOADERS:
        options = {"length": 2} if name == "Clips" else {}
        loader = getattr(butfor, name)(dataset, ["position"], split=train, **options)
        print(name, digest(next(iter(loader.batches(2, epoch=0)))))
    print("pixels", digest(butfor.Pairs(dataset, ["rgb"], resolution=16)[0]))

    print(butfor.effects(dataset))
    guess = {"group_id": dataset["group_id"], "counterfactual/position": 1.1 * dataset["counterfactual/position"]}
    print(butfor.score(dataset, guess))


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        read(argument)
