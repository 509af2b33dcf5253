"""An imitator that sees more drives worse, until its data is intervened on.

The lamp in `braking` shows the previous action, so it predicts the expert well and causes nothing. Each imitator is the
same network with the same training. It is scored on the expert's frames, and then it takes the expert's place.
"""

import tempfile
from pathlib import Path

import numpy as np
import torch

import butfor as bf

INPUTS = ["gap", "speed", "lamp"]
SEEDS = 5


def fit(clips, sees, seed, epochs=4):
    """A policy from arrays of the gap, speed and lamp to 0 or 1. It is blind to the inputs that it does not see."""
    torch.manual_seed(seed)
    network = torch.nn.Sequential(torch.nn.Linear(len(INPUTS), 32), torch.nn.ReLU(), torch.nn.Linear(32, 1))
    optimiser = torch.optim.Adam(network.parameters(), 0.01)
    seen = torch.tensor([name in sees for name in INPUTS])

    def score(*inputs):
        return network(seen * torch.tensor(np.stack(inputs, axis=-1), dtype=torch.float32))[..., 0]

    for epoch in range(epochs):
        for batch in clips.batches(128, epoch=epoch, seed=seed):
            optimiser.zero_grad()
            scores = score(*(batch[name] for name in INPUTS))
            torch.nn.functional.binary_cross_entropy_with_logits(scores, torch.from_numpy(batch["action"])).backward()
            optimiser.step()

    def policy(gap, speed, lamp):
        return (score(gap, speed, lamp) > 0).numpy().astype(float)

    return policy


def crashes(folder, policy=None):
    """The share of 200 new episodes that end in the obstacle."""
    scene = bf.find_scene("braking")(policy=policy)
    bf.generate(scene, folder, groups=200, seed=1, do=[], workers=1, overwrite=True, progress=False)
    return bf.load(folder)["observational/variables/crashed"].mean()


def main(folder):
    shown, driven = Path(folder, "expert"), Path(folder, "driven")
    bf.generate("braking", shown, groups=250, do="lamp=Bernoulli(0.5)@each_frame(1)", workers=1, progress=False)
    train, test = bf.split(0.8, 0.2)
    options = {"fields": [*INPUTS, "action"], "length": 1}
    observed, held_out = (bf.Clips(shown, split=side, **options) for side in (train, test))
    learners = {
        "blind to the lamp": (observed, INPUTS[:2]),
        "sees the lamp": (observed, INPUTS),
        "sees the lamp, trained under do(lamp)": (
            bf.Clips(shown, split=train, kind="interventional", **options),
            INPUTS,
        ),
    }
    frames, results = held_out[:], {"expert": crashes(driven)}
    print("| driver | agrees with the expert | crashes | over the seeds |\n|---|---|---|---|")
    print(f"| expert | 100% | {results['expert']:.0%} | |")
    for name, (clips, sees) in learners.items():
        policies = [fit(clips, sees, seed) for seed in range(SEEDS)]
        agreement = np.mean([policy(*(frames[each] for each in INPUTS)) == frames["action"] for policy in policies])
        rates = [crashes(driven, policy) for policy in policies]
        print(f"| {name} | {agreement:.1%} | {np.mean(rates):.0%} | {min(rates):.0%} to {max(rates):.0%} |")
        results[name] = np.mean(rates)
    return results


if __name__ == "__main__":
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as scratch:
        main(scratch)
