"""Does a harder push send a crate further?

One small network predicts the distance from the effort. Trained on what was observed, it says no, because the hand
pushes heavy crates harder and the load is hidden. Trained on rollouts in which the effort was set, it says yes.
"""

import tempfile

import torch
from torch.utils.data import DataLoader

import butfor as bf

LOW, HIGH = 9.0, 13.0


def fit(clips, epochs=12):
    torch.manual_seed(0)
    network = torch.nn.Sequential(torch.nn.Linear(1, 32), torch.nn.Tanh(), torch.nn.Linear(32, 1))
    optimiser = torch.optim.Adam(network.parameters(), 0.01)

    def predict(effort):
        return network((effort[:, None] - 11) / 2)[:, 0]

    loader = DataLoader(clips, sampler=bf.Batches(clips, 64), batch_size=None)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, epochs * len(loader))
    for _ in range(epochs):
        for batch in loader:
            optimiser.zero_grad()
            torch.nn.functional.mse_loss(predict(batch["effort"]), batch["distance"]).backward()
            optimiser.step()
            schedule.step()
    return predict


def main(folder):
    arms = ["effort=Uniform(8,14)", f"effort={LOW}", f"effort={HIGH}"]
    bf.generate("push", folder, groups=2000, do=arms, resample="all", contacts=False, progress=False)
    train, test = bf.split(0.75, 0.25)
    options = {"fields": ["effort", "distance"], "length": 1, "step": 1000, "split": train}
    sources = {
        "trained on observational": bf.Clips(folder, **options),
        "trained on interventional": bf.Clips(folder, kind="interventional", arms=0, **options),
    }
    distances = {name: fit(clips)(torch.tensor([LOW, HIGH])).tolist() for name, clips in sources.items()}
    twins = bf.Groups(folder, "distance", arms=[1, 2], split=test)[:]["counterfactual"]
    distances["simulated in the test groups"] = twins["distance"].mean(axis=0)

    print(f"| mean distance, m | do(effort={LOW:g}) | do(effort={HIGH:g}) | effect |\n|---|---|---|---|")
    for name, (low, high) in distances.items():
        print(f"| {name} | {low:.2f} | {high:.2f} | {high - low:+.2f} |")
    return {name: high - low for name, (low, high) in distances.items()}


if __name__ == "__main__":
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as scratch:
        main(scratch)
