"""Abduction: the search for other hidden values that would have given the same factual rollout.

The unknowns are the D per-episode draws behind the hidden variables and their descendants. Each is uniform on (0, 1).
Moving one draw alone finds what never showed. Redrawing them all, and then steering them toward the factual rollout,
finds what showed only in combination, such as two masses whose ratio alone mattered.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from butfor.arrays import Flags, Floats, Indices
from butfor.datasets.view import StoredGroups
from butfor.evaluation.trust.distances import StandardisedMeasures, pose_differences, poses
from butfor.evaluation.trust.protocol import simulate_again
from butfor.model.experiment import Experiment
from butfor.model.expressions.programs import Rate
from butfor.model.graph.causal_graph import children_among, reach
from butfor.model.visibility import withheld
from butfor.sim.noise import scene_noise, uniforms
from butfor.sim.simulator import Simulator

ALIKE_METRES = 0.005
ALIKE_DEVIATIONS = 0.02
"""Factual rollouts look alike if no pose differs by more metres, and no observed variable by more deviations."""

MOST_SINGLE_MOVES = 24
REDRAWS = 6
GAUSS_NEWTON_STEPS = 4

_DIFFERENCE_STEP = 1e-4
_MARGIN = 1e-9
"""Keeps a draw off 0 and 1, where a distribution's quantile can be infinite."""

_PRIOR_PRECISION = 12
"""One over the variance of a uniform draw."""

_MOTION_WEIGHT = 3
_VARIABLE_WEIGHT = 2
"""The weights of the residuals. A whole path counts as a few frames, so that the steps use the tolerance's room."""


class HiddenDraw(NamedTuple):
    name: str
    component: int


class Candidates(NamedTuple):
    """Other `draws` [G, n, D] for each group, and which of them [G, n] give a factual rollout that looks `alike`."""

    draws: Floats
    alike: Flags


class _Comparison(NamedTuple):
    """The weighted `residuals` [G, n, observations] from the factual rollout, and which tries [G, n] look `alike`."""

    residuals: Floats
    alike: Flags


def hidden_causes(experiment: Experiment) -> set[str]:
    """The withheld variables, and the per-episode variables that follow from them."""
    scene = experiment.scene
    children = children_among(each for each in scene.equations if scene.rates[each.name] == Rate.EPISODE)
    return reach(withheld(experiment), children)


def hidden_draws(experiment: Experiment) -> list[HiddenDraw]:
    """The per-episode draws of the hidden causes, in the order of the axis D."""
    draws = set()
    for name in hidden_causes(experiment):
        for node in experiment.scene.variables[name].equation:
            if node.draws_once:
                draws |= {HiddenDraw(node.name, component) for component in range(max(node.width, 1))}
    return sorted(draws)


def simulate_with_draws(
    simulator: Simulator, ids: Indices, unknowns: Sequence[HiddenDraw], draws: Floats
) -> StoredGroups:
    """The groups with these ids [N], with `draws` [N, D] in place of their own for the D `unknowns`."""
    scene = simulator.experiment.scene
    names = np.array([draw.name for draw in unknowns])
    noise = {}
    for name in dict.fromkeys(names.tolist()):
        components = draws.T[names == name]
        # Noise is [1, N] for a number, and [1, width, N] for a vector.
        noise[name] = components[None] if scene.noise[name].width else components
    return simulate_again(simulator, ids, noise)


@dataclass(frozen=True)
class Abduction:
    """The search for some `stored` groups. `simulator` needs no arms, and `observed` must stay as it was seen."""

    simulator: Simulator
    stored: StoredGroups
    unknowns: Sequence[HiddenDraw]
    observed: StandardisedMeasures

    def search(self) -> Candidates:
        """The single moves, and then the redraws."""
        own = self._own_draws()
        groups, _, size = own.shape
        jacobian = self._jacobian(own)

        (priorities,) = uniforms(self.simulator.experiment.seed, "trust order", self.stored.ids, 1, size)
        moved = np.argsort(priorities.T, axis=1)[:, :MOST_SINGLE_MOVES]
        single_draws = (own + 0.5 * np.eye(size)[moved]) % 1
        singles = Candidates(single_draws, self._compare(single_draws).alike)

        # A draw with no slope may still be a switch that shows. It is redrawn only if moving it alone did no harm.
        free = np.any(jacobian, axis=-1)
        free[np.arange(groups)[:, None], moved] |= singles.alike
        redraws = self._redraw(own, free, jacobian)
        return Candidates(
            draws=np.concatenate([singles.draws, redraws.draws], axis=1),
            alike=np.concatenate([singles.alike, redraws.alike], axis=1),
        )

    def _own_draws(self) -> Floats:
        """[G, 1, D]"""
        experiment = self.simulator.experiment
        noise = scene_noise(experiment.scene, experiment.seed, self.stored.ids)
        columns = [np.atleast_2d(noise[name][0])[component] for name, component in self.unknowns]
        return np.column_stack(columns)[:, None]

    def _jacobian(self, own: Floats) -> Floats:
        """[G, D, observations]: the residuals' slopes, by one-sided differences toward the middle of each range."""
        steps = np.where(own < 0.5, _DIFFERENCE_STEP, -_DIFFERENCE_STEP)
        stepped = own + steps * np.eye(own.shape[-1])
        return self._compare(stepped).residuals / steps.mT

    def _redraw(self, own: Floats, free: Flags, jacobian: Floats) -> Candidates:
        """Draw the `free` unknowns [G, D] afresh, and steer each try by randomised maximum likelihood.

        A try with the fresh draws u minimises |residuals(x)|² + precision |x - u|², by Gauss-Newton steps from the
        group's own draws with the Jacobian held fixed. The first step whose rollout looks alike is kept.
        """
        groups, size, observations = jacobian.shape
        fresh = uniforms(self.simulator.experiment.seed, "trust redraw", self.stored.ids, REDRAWS, size)
        prior_mean = np.where(free[:, None], fresh.transpose(2, 0, 1), own)
        kept = prior_mean
        alike = np.zeros((groups, REDRAWS), bool)
        if not free.any():
            return Candidates(kept, alike)

        hessian = jacobian @ jacobian.mT + _PRIOR_PRECISION * np.eye(size)
        current = own
        residuals = np.zeros((groups, 1, observations))
        for _ in range(GAUSS_NEWTON_STEPS):
            descent = _PRIOR_PRECISION * (prior_mean - current) - residuals @ jacobian.mT
            current = np.clip(current + np.linalg.solve(hessian, descent.mT).mT, _MARGIN, 1 - _MARGIN)
            residuals, now_alike = self._compare(current)
            kept = np.where((now_alike & ~alike)[..., None], current, kept)
            alike |= now_alike
        # Without a free draw, a try is the group itself, and no alternative.
        return Candidates(kept, alike & free.any(axis=1, keepdims=True))

    def _compare(self, draws: Floats) -> _Comparison:
        """Simulate the factual rollouts of draws [G, n, D], and set them against the stored ones."""
        groups, tries, size = draws.shape
        rows = np.repeat(np.arange(groups), tries)
        factual = self.stored.observational
        ids = self.stored.ids[rows]
        trial = simulate_with_draws(self.simulator, ids, self.unknowns, draws.reshape(-1, size)).observational

        # Both are in units of their tolerance.
        motion = pose_differences(poses(trial), poses(factual)[rows]) / ALIKE_METRES
        readings = self.observed.differences(self.observed.read(trial), self.observed.read(factual)[rows])
        readings = readings / ALIKE_DEVIATIONS

        alike = trial.valid & factual.valid[rows]
        alike &= (np.linalg.norm(motion, axis=-1) <= 1).all(axis=(1, 2))
        alike &= (np.abs(readings) <= 1).all(axis=1)
        frames = motion.shape[1]
        motion_residuals = _MOTION_WEIGHT * motion.reshape(len(rows), -1) / np.sqrt(frames)
        residuals = np.nan_to_num(np.column_stack([motion_residuals, _VARIABLE_WEIGHT * readings]), posinf=0)
        return _Comparison(residuals.reshape(groups, tries, -1), alike.reshape(groups, tries))
