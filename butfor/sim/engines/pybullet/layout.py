"""What all of an engine's worlds share: the rows that their tables start with, and who collides with whom."""

from collections.abc import Hashable

import numpy as np

from butfor.errors import InputError
from butfor.model.world import World
from butfor.sim.engines.inertia import principal_axes
from butfor.sim.engines.pybullet import shapes, tables

MOST_GROUPS = 31


def _refuse(problem: str) -> InputError:
    return InputError(f"the scene is too large for PyBullet: {problem}; simplify it, or use --engine mujoco")


class Layout:
    """`residual` is the squared change of speed at which Bullet's solver stops."""

    def __init__(self, world: World) -> None:
        self.world = world
        parts = [shapes.pieces(solid, (0.0, 0.0, 0.0)) for solid in world.bodies]
        rows = [(p.kind == "box", p.position, p.orientation, shapes.half_size(p)) for own in parts for p in own]
        self.pieces = np.array(rows, tables.PIECE.dtype)
        self.bodies = np.zeros(len(world.bodies), tables.BODY.dtype)
        self.bodies["piece_count"] = counts = [len(own) for own in parts]
        self.bodies["first_piece"] = np.cumsum(counts) - counts
        assemblies = [solid.assembly for solid in world.bodies]
        self.moments = {}
        for index, (body, solid) in enumerate(zip(self.bodies, world.bodies, strict=True)):
            body["fixed"], body["primitive"] = solid.fixed, solid.kind not in ("compound", "plane")
            body["sphere"], body["plane"] = solid.kind == "sphere", solid.kind == "plane"
            body["assembly"] = assemblies.index(solid.assembly) if solid.assembly else -1
            body["axes"], body["leader"], body["joint"], body["parent"] = (1, 0, 0, 0), -1, -1, -1
            if solid.kind == "compound" and not solid.fixed:
                self.moments[index], body["axes"] = principal_axes(np.array(solid.inertia, float))
        self.joints = np.zeros(len(world.joints), tables.JOINT.dtype)
        self.joints["parent"] = [link.parent for link in world.joints]
        self.joints["child"] = [link.child for link in world.joints]
        self.joints["hinge"] = [link.kind == "hinge" for link in world.joints]
        moves = np.array([link.kind != "fixed" for link in world.joints], bool)
        self.joints["rotor"], self.rotor_count = np.where(moves, np.cumsum(moves) - 1, -1), int(moves.sum())
        self.most_units = len(rows) + 2 * len(world.bodies) + 1
        self.has_trees = bool(world.joints) or any(counts[index] > 1 for index in self.moments)
        # The solver stops for all nearby bodies at once. With bystanders it may stop only when nothing changes any
        # more, and with trees it cannot tell when that is, since it lets two changes of friction cancel.
        alone = sum(not solid.fixed for solid in world.bodies) == 1
        self.residual = 1e-11 if alone else -1.0 if self.has_trees else 0.0
        self._check_size(counts)
        self._assign_groups(counts)

    def _check_size(self, counts: list[int]) -> None:
        if self.rotor_count > tables.MOST_LINKS:
            raise _refuse(f"it has {self.rotor_count} hinges and sliders, and there is room for {tables.MOST_LINKS}")
        solids, links = self.world.bodies, [1] * len(counts)
        parents = {link.child: link.parent for link in self.world.joints}
        for index in (index for index, solid in enumerate(solids) if not solid.fixed):
            root = index
            while parents.get(root, -1) >= 0 and not solids[parents[root]].fixed:
                root = parents[root]
            links[root] += max(counts[index], 1)
            if links[root] > tables.MOST_LINKS:
                raise _refuse(f"'{solids[root].name}' and its jointed bodies have over {tables.MOST_LINKS - 1} parts")

    def _assign_groups(self, counts: list[int]) -> None:
        """Bodies share a bit of Bullet's filter unless one must be told from the rest.

        Bullet's rules for single pairs will not do: setting one clears all the contacts of both its bodies.
        """
        solids, apart = self.world.bodies, set()
        for link in self.world.joints:
            ends = [end for end in (link.parent, link.child) if end >= 0]
            compounds = {end for end in ends if counts[end] > 1}
            apart |= {end for end in compounds if not solids[end].assembly}
            together = len({solids[end].assembly or end for end in ends}) == 1
            if not together and (compounds or solids[link.parent].fixed):
                apart.add(link.parent)
        bits: dict[Hashable, int] = {}
        self._groups: list[list[int]] = []
        for index, solid in enumerate(solids):
            roles = ("plane", "slab") if solid.kind == "plane" else ("solid",)
            name = index if index in apart else solid.assembly
            self._groups.append([bits.setdefault((name, role), 1 << len(bits)) for role in roles])
        if len(bits) > MOST_GROUPS:
            raise _refuse(f"over {MOST_GROUPS - 3} robots, fixed parents and jointed compounds must be kept apart")
        self._apart = apart
        self._planes, self._slabs = ({groups[k] for groups in self._groups if len(groups) == 2} for k in (0, 1))

    def filter(self, index: int, piece: int, box: bool, parent: int) -> tuple[int, int]:
        """Bullet's group and mask for a piece of a body, whose joint holds it to `parent`."""
        solids, own = self.world.bodies, self._groups[index]
        hidden = self._planes | self._slabs if solids[index].fixed else self._planes if box else self._slabs
        kin = {index, parent} & self._apart
        if assembly := solids[index].assembly:
            kin |= {other for other, solid in enumerate(solids) if solid.assembly == assembly}
        hidden = hidden.union(*(self._groups[other] for other in kin))
        return own[min(piece, len(own) - 1)], ~sum(hidden)
