"""A graph network learns the dynamics of five balls on springs, and is tested on ten and twenty.

It predicts each ball's change of velocity over one frame, as a sum of messages along the active springs. The wiring is
hidden, so the loader must be asked for it; the same network with a message between all balls shows what that is worth.
"""

import tempfile
from pathlib import Path

import torch
from torch.utils.data import DataLoader

import butfor as bf

SPRING = 2
FPS = 30


def layers(inputs, width=48):
    linear, bend = torch.nn.Linear, torch.nn.SiLU
    return torch.nn.Sequential(linear(inputs, width), bend(), linear(width, width), bend(), linear(width, 3))


class Network(torch.nn.Module):
    """Accelerations [N, bodies, 3]. A message acts on its two ends in opposite ways."""

    def __init__(self, wired):
        super().__init__()
        self.wired, self.edge, self.node = wired, layers(4), layers(6)

    def forward(self, batch):
        nodes, edges = batch["nodes"], batch["edges"]
        sample, edge = torch.where((edges["kind"] == SPRING) & (edges["active"] | (not self.wired)))
        first, second = edges["bodies"][sample, edge].T
        reach = nodes["position"][sample, second] - nodes["position"][sample, first]
        message = self.edge(torch.cat([reach, reach.norm(dim=1, keepdim=True)], dim=1))
        gravity = batch["globals"]["gravity"][:, None].expand_as(nodes["velocity"])
        own = self.node(torch.cat([nodes["velocity"], gravity], dim=2))
        return own.index_put((sample, first), message, True).index_put((sample, second), -message, True)


def errors(model, batch):
    """Each ball's error in m/s^2. A bounce is over within a frame, so all errors count by size and none by square."""
    acceleration = (batch["next"]["velocity"] - batch["nodes"]["velocity"]) * FPS
    return (model(batch) - acceleration).norm(dim=2)[~batch["nodes"]["fixed"]]


def loader(folder, size, **options):
    graphs = bf.Graphs(folder, ["position", "velocity"], hidden=True, **options)
    return DataLoader(graphs, sampler=bf.Batches(graphs, size), batch_size=None)


def fit(batches, wired, epochs=6):
    torch.manual_seed(0)
    network = Network(wired)
    optimiser = torch.optim.Adam(network.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.02, epochs * len(batches))
    for _ in range(epochs):
        for batch in batches:
            optimiser.zero_grad()
            errors(network, batch).mean().backward()
            optimiser.step()
            schedule.step()
    return network


def main(folder):
    def simulate(balls, groups, seed):
        path = Path(folder, f"{balls}-{seed}")
        bf.generate("springs", path, groups=groups, seed=seed, do=[], set={"balls": balls}, workers=1, progress=False)
        return path

    batches = loader(simulate(5, 200, seed=0), 128)
    models = {
        "free fall": lambda batch: batch["globals"]["gravity"][:, None],
        "network without the wiring": fit(batches, wired=False),
        "network with the wiring": fit(batches, wired=True),
    }
    results = {name: [] for name in models}
    for balls in (5, 10, 20):
        tests = list(loader(simulate(balls, 30, seed=1), 256, step=3))
        for name, model in models.items():
            with torch.no_grad():
                found = torch.cat([errors(model, batch) for batch in tests])
            results[name].append((found.median().item(), found.mean().item()))

    print("| median (mean) error, m/s² | 5 balls | 10 balls | 20 balls |\n|---|---|---|---|")
    for name, row in results.items():
        print(f"| {name} | {' | '.join(f'{median:.3f} ({mean:.3f})' for median, mean in row)} |")
    return results


if __name__ == "__main__":
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as scratch:
        main(scratch)
