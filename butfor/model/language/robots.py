"""Robots from URDF and MJCF files. A robot becomes ordinary bodies and joints, whose names start with its own."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from butfor.errors import InputError, suggest
from butfor.model.assets.meshes import asset_file
from butfor.model.expressions.operators import shape_words
from butfor.model.expressions.tree import Expression, Value, operation
from butfor.model.language.bodies import ZERO, Body
from butfor.model.language.draft import Draft
from butfor.model.language.joints import Hinge, Slider, Weld

if TYPE_CHECKING:
    from butfor.model.assets.robot_links import RobotJoint, RobotLink

LINK_SETTINGS = ("mass", "friction", "restitution", "color")
JOINT_SETTINGS = (
    "angle",
    "velocity",
    "lower",
    "upper",
    "torque",
    "target",
    "stiffness",
    "speed",
    "damping",
    "strength",
)
_VARIABLES = {key: key for key in (*LINK_SETTINGS, *JOINT_SETTINGS)} | {
    key: f"initial_{key}" for key in ("angle", "velocity", "position", "orientation")
}


class Robot:
    """The links and joints of a URDF or MJCF file, with the file's origin at `position` and `orientation`.

    The base is free if the file gives it a free joint, and `fixed` overrules that. With `motors`, each joint that has
    an effort limit (URDF) or a position actuator (MJCF) holds its initial angle until it is given a `target`.

    `settings` are those of `Hinge`, and `mass`, `friction`, `restitution` and `color` for links. Each is one value for
    all, or a dict by name. A joint setting may also be a vector with a number for each of `joints`.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        position: Value = ZERO,
        orientation: Value = (1.0, 0.0, 0.0, 0.0),
        *,
        fixed: bool | None = None,
        motors: bool = True,
        present: Value = True,
        **settings: Value | Mapping[str, Value],
    ) -> None:
        from butfor.model.assets.robot_links import read_links  # It imports MuJoCo, which reading a dataset must not.

        if not isinstance(fixed, bool | None) or not isinstance(motors, bool):
            raise InputError("a robot's fixed and motors must be True or False, the same in every episode")
        self._links = read_links(asset_file(path), ["present", *_VARIABLES.values()])
        self._placement = {"present": present, "initial_position": position, "initial_orientation": orientation}
        self._fixed, self._motors, self._settings = fixed, motors, settings
        for key, value in settings.items():
            if key not in (*LINK_SETTINGS, *JOINT_SETTINGS):
                raise InputError(f"a robot has no setting {key!r}; {suggest(key, LINK_SETTINGS + JOINT_SETTINGS)}")
            what, known = ("link", self.links) if key in LINK_SETTINGS else ("moving joint", self.joints)
            for name in value if isinstance(value, Mapping) else ():
                if name not in known:
                    raise InputError(f"{key}: the robot has no {what} {name!r}; {suggest(str(name), known)}")

    @property
    def links(self) -> tuple[str, ...]:
        return tuple(link.name for link in self._links)

    @property
    def joints(self) -> tuple[str, ...]:
        """The hinges and sliders, from the base outwards."""
        return tuple(link.joint.name for link in self._links if link.joint and link.joint.kind != "fixed")

    def declare(self, draft: Draft, name: str) -> None:
        draft.define_all(name, "robot", self._placement)
        given = {key: self._spread(draft, name, key) for key in self._settings}
        assemblies: dict[str, str] = {}
        for link in self._links:
            # A file may hold loose objects beside the robot, and those must collide with it.
            loose = link.free and bool(assemblies)
            assemblies[link.name] = f"{name}.{link.name}" if loose else assemblies.get(link.parent, name)
            self._declare_link(draft, name, link, assemblies[link.name], _chosen(given, LINK_SETTINGS, link.name))
        jointed = [(link, link.joint) for link in self._links if link.joint]
        for link, joint in sorted(jointed, key=lambda pair: pair[1].mimics is not None):
            self._declare_joint(draft, name, link, joint, _chosen(given, JOINT_SETTINGS, joint.name))

    def _spread(self, draft: Draft, name: str, key: str) -> Mapping[str, Value]:
        """A setting by link or joint. One value for all becomes a variable of the robot, which each of them reads."""
        value = self._settings[key]
        if isinstance(value, Mapping):
            return value
        shared = draft.define(f"{name}.{_VARIABLES[key]}", value)
        if key in LINK_SETTINGS or not shared.width:
            return dict.fromkeys(self.links if key in LINK_SETTINGS else self.joints, shared)
        if shared.width != len(self.joints):
            raise InputError(
                f"{name}: {key} is {shape_words(shared.width)}, but there are {len(self.joints)} joints: "
                f"{', '.join(self.joints)}; give a number for each, or a dict by name"
            )
        return dict(zip(self.joints, shared, strict=True))

    def _declare_link(self, draft: Draft, name: str, link: RobotLink, assembly: str, given: dict[str, Value]) -> None:
        """A link is placed relative to its parent, so an intervention on a link's pose carries its children along."""
        offset, turn = link.position, link.turn
        if link.parent:
            parent = self._links[self.links.index(link.parent)]
            offset, turn = parent.turn.inv().apply(offset - parent.position), parent.turn.inv() * turn
        origin, facing = _pose(draft, f"{name}.{link.parent}" if link.parent else name)
        fixed = not link.free if self._fixed is None or (link.free and assembly != name) else self._fixed
        Body(
            link.shape,
            position=origin + operation("rotate", facing, offset),
            orientation=operation("compose", facing, turn.as_quat(scalar_first=True)),
            present=draft.read(f"{name}.present"),
            fixed=fixed and not link.joint,
            assembly=assembly,
            **link.settings | given,
        ).declare(draft, f"{name}.{link.name}")

    def _declare_joint(
        self, draft: Draft, name: str, link: RobotLink, joint: RobotJoint, given: dict[str, Value]
    ) -> None:
        full = f"{name}.{joint.name}"
        child, parent = draft.read(f"{name}.{link.name}"), draft.read(f"{name}.{link.parent}") if link.parent else None
        if joint.kind == "fixed":
            Weld(child, parent).declare(draft, full)
            return
        settings: dict[str, Value] = joint.settings | (joint.servo if self._motors else {})
        if not joint.settings["stiffness"]:
            settings["target"] = Expression("variable", name=f"{full}.initial_angle")
        if joint.mimics:
            leader, offset, ratio = joint.mimics
            for key in ("angle", "target"):
                settings[key] = offset + ratio * draft.read(f"{name}.{leader}.{_VARIABLES[key]}")
        settings |= given
        if "target" in given and "stiffness" not in given and not settings["stiffness"]:
            raise InputError(f"{full} has no servo, so its target would do nothing; give it a stiffness and a damping")
        origin, facing = _pose(draft, f"{name}.{link.name}")
        anchor, axis = origin + operation("rotate", facing, joint.anchor), operation("rotate", facing, joint.axis)
        kind = Hinge if joint.kind == "hinge" else Slider
        kind(child, parent, axis=axis, anchor=anchor, **settings).declare(draft, full)


def _chosen(given: dict[str, Mapping[str, Value]], keys: tuple[str, ...], name: str) -> dict[str, Any]:
    return {key: given[key][name] for key in keys if name in given.get(key, ())}


def _pose(draft: Draft, name: str) -> tuple[Expression, Expression]:
    orientation = draft.read(f"{name}.initial_orientation")
    return draft.read(f"{name}.initial_position"), orientation / operation("norm", orientation)
