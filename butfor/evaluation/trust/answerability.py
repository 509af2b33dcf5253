"""Whether the factual rollout settles the counterfactual, or hidden values that look the same would change it."""

from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np

from butfor.arrays import Flags, Floats, Indices
from butfor.evaluation.trust.likeness import OUTCOME_TOLERANCE, Scales, distances, pose_gaps, poses
from butfor.model.experiment import Experiment
from butfor.model.expressions.programs import Rate
from butfor.model.graph.causal_graph import children_among, reach
from butfor.model.scene import Scene
from butfor.sim.groups import simulate_groups
from butfor.sim.noise import scene_noise, uniforms
from butfor.sim.recording.recorder import Arrays
from butfor.sim.simulator import Simulator

ALIKE_METRES, ALIKE_DEVIATIONS = 0.005, 0.02
"""Factual rollouts look alike if no pose and no observed variable differs by more."""

ANSWER_METRES = 0.05
TRIES, CORRECTIONS = 6, 4
MOST_SINGLES = 24

_STEP, _EDGE = 1e-4, 1e-9
_UNIFORM_PRECISION = 12


def unseen_causes(scene: Scene) -> set[str]:
    """The hidden variables, and the per-episode variables that follow from them."""
    children = children_among(each for each in scene.equations if scene.rates[each.name] == Rate.EPISODE)
    return reach((each.name for each in scene.equations if each.hidden), children)


@dataclass(frozen=True)
class Answerability:
    """Searches the D per-episode draws of the unseen causes, which are uniform. `visible` is what must stay as seen."""

    experiment: Experiment
    outcomes: Scales
    visible: Scales

    @property
    def rollouts(self) -> int:
        singles = min(len(self._draws), MOST_SINGLES)
        return max(len(self._draws), (singles + TRIES) * self.experiment.rollouts)

    def judge(self, simulator: Simulator, stored: Arrays) -> Arrays:
        valid = stored["observational/valid"][:, None] & stored["counterfactual/valid"]
        spread, shift, count = np.zeros(valid.shape), np.zeros(valid.shape), np.zeros(len(valid), int)
        if self._draws:
            with closing(Simulator(replace(self.experiment, arms=()))) as watcher:
                watcher.tick = simulator.tick
                candidates, alike = self._search(watcher, stored)
            count = alike.sum(axis=1)
            if alike.any():
                rows = np.nonzero(alike)[0]
                run = self._run(simulator, stored["group_id"][rows], candidates[alike])
                apart = distances(poses(run, "counterfactual"), poses(stored, "counterfactual")[rows])
                np.maximum.at(spread, rows, apart.max(axis=-1, initial=0))
                answers = (self.outcomes.values(arrays, "counterfactual") for arrays in (run, stored))
                gaps = self.outcomes.gaps(next(answers), next(answers)[rows])
                np.maximum.at(shift, rows, np.abs(gaps).max(axis=-1, initial=0))
        spread[~valid] = shift[~valid] = np.nan
        answerable = (spread <= ANSWER_METRES) & (shift <= OUTCOME_TOLERANCE)
        return {"alternatives": count, "spread": spread, "shift": shift, "answerable": answerable}

    @property
    def _draws(self) -> list[tuple[str, int]]:
        """Each draw's name and component."""
        scene = self.experiment.scene
        nodes = {node for name in unseen_causes(scene) for node in scene.variables[name].equation if node.op == "noise"}
        return sorted((node.name, component) for node in nodes for component in range(node.width or 1))

    def _search(self, watcher: Simulator, stored: Arrays) -> tuple[Floats, Flags]:
        """Other draws [G, candidates, D], and which of them give a factual rollout that looks the same.

        Moving one draw alone finds what never showed. Redrawing all, and correcting them by Gauss-Newton steps toward
        the factual rollout, finds what showed only in combination, such as two masses whose ratio alone mattered.
        """
        ids, seed, size = stored["group_id"], self.experiment.seed, len(self._draws)
        noise = scene_noise(self.experiment.scene, seed, ids)
        own = np.column_stack([np.atleast_2d(noise[name][0])[part] for name, part in self._draws])[:, None]
        order = np.argsort(uniforms(seed, "trust order", ids, 1, size)[0].T, axis=1)[:, :MOST_SINGLES]
        singles = (own + 0.5 * np.eye(size)[order]) % 1
        steps = np.where(own < 0.5, _STEP, -_STEP)
        slopes = self._misfit(watcher, stored, own + steps * np.eye(size))[0] / steps.mT
        wanted = uniforms(seed, "trust redraw", ids, TRIES, size).transpose(2, 0, 1)
        single_alike = self._misfit(watcher, stored, singles)[1]
        # A draw with no slope may still be a switch that shows. It is redrawn only if moving it alone did no harm.
        free = np.any(slopes, axis=-1)
        free[np.arange(len(ids))[:, None], order] |= single_alike
        wanted = np.where(free[:, None], wanted, own)
        system = slopes @ slopes.mT + _UNIFORM_PRECISION * np.eye(size)
        found, misfit = own, np.zeros((len(ids), 1, slopes.shape[-1]))
        kept, alike = wanted, np.zeros((len(ids), TRIES), bool)
        for _ in range(CORRECTIONS if free.any() else 0):
            downhill = _UNIFORM_PRECISION * (wanted - found) - misfit @ slopes.mT
            found = np.clip(found + np.linalg.solve(system, downhill.mT).mT, _EDGE, 1 - _EDGE)
            misfit, fits = self._misfit(watcher, stored, found)
            kept, alike = np.where((fits & ~alike)[..., None], found, kept), alike | fits
        alike &= free.any(axis=1, keepdims=True)
        return np.concatenate([singles, kept], axis=1), np.concatenate([single_alike, alike], axis=1)

    def _misfit(self, watcher: Simulator, stored: Arrays, draws: Floats) -> tuple[Floats, Flags]:
        """For draws [G, n, D]: how their rollouts differ from the stored ones, in tolerances, and which look alike."""
        groups, each, size = draws.shape
        rows = np.repeat(np.arange(groups), each)
        run = self._run(watcher, stored["group_id"][rows], draws.reshape(-1, size))
        moved = pose_gaps(poses(run, "observational"), poses(stored, "observational")[rows]) / ALIKE_METRES
        seen = (self.visible.values(arrays, "observational") for arrays in (run, stored))
        read = self.visible.gaps(next(seen), next(seen)[rows]) / ALIKE_DEVIATIONS
        alike = (np.linalg.norm(moved, axis=-1) <= 1).all(axis=(1, 2)) & (np.abs(read) <= 1).all(axis=1)
        alike &= run["observational/valid"] & stored["observational/valid"][rows]
        # The whole path weighs as much as a few of its frames, so that the steps use the room that the tolerance gives.
        misfit = np.column_stack([3 * moved.reshape(len(rows), -1) / np.sqrt(moved.shape[1]), 2 * read])
        return np.nan_to_num(misfit, posinf=0).reshape(groups, each, -1), alike.reshape(groups, each)

    def _run(self, simulator: Simulator, ids: Indices, draws: Floats) -> Arrays:
        scene, names = self.experiment.scene, np.array([name for name, _ in self._draws])
        tables = {name: draws.T[names == name] for name in names.tolist()}
        shaped = {name: table[None] if scene.noise[name].width else table for name, table in tables.items()}
        return simulate_groups(simulator, ids, shaped)
