"""Robots from URDF and MJCF files. A robot becomes ordinary bodies and joints, whose names start with its own."""

from __future__ import annotations

import inspect
import os
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from butfor.errors import InputError, suggest
from butfor.installation import require_simulation
from butfor.model.expressions.operators import shape_words
from butfor.model.expressions.tree import Expression, Value, operation
from butfor.model.language.bodies import Body
from butfor.model.language.draft import Draft, keyword_of
from butfor.model.language.joints import Hinge, Slider, Weld
from butfor.model.language.paths import asset_file
from butfor.model.properties import DEFAULTS, Role, properties_of

if TYPE_CHECKING:
    from butfor.model.assets.robot_links import RobotJoint, RobotLink

# A robot's file and its placement decide the properties that these two tables leave out.
_LINK_SETTINGS = {
    keyword_of(name): name
    for name, row in properties_of("body").items()
    if row.role in (Role.PARAMETER, Role.LOOK) and name not in ("present", "size")
}
_JOINT_SETTINGS = {
    keyword_of(name): name for name in properties_of("joint") if name not in ("attached", "anchor", "axis")
}
_SETTINGS = _LINK_SETTINGS | _JOINT_SETTINGS
"""The keywords that set properties of links and joints, each with its property's name."""


class Robot:
    """The links and joints of a URDF or MJCF file, as bodies and joints with names such as `arm.hand`.

    Each setting from `mass` on overrides the file. It is one value for all the links or joints, or a dict by name, and
    values may be expressions. A setting of joints may also be a vector with a number for each of `joints`.

    Args:
        path: The file. A relative path starts at the folder of the file that names it.
        position: Where the file's origin is, in metres in the world frame.
        orientation: How the file's frame is turned, as a w-x-y-z quaternion.
        fixed: Whether the base is fixed. By default it is, unless the file gives it a free joint.
        motors: Whether each joint that has an effort limit (URDF) or a position actuator (MJCF) gets a servo, which
            holds its initial angle until it is given a `target`.
        present: Whether the robot exists.
        mass: Of links, in kilograms.
        friction: Of links, as in `Body`.
        restitution: Of links, as in `Body`.
        color: Of links, as red, green and blue from 0 to 1.
        angle: Of joints at the start, in radians or metres.
        velocity: Of joints at the start, in rad/s or m/s.
        lower: The joints' least angles.
        upper: The joints' greatest angles.
        target: The angles that the joints' motors pull towards.
        stiffness: Of the joints' motors, as in `Hinge`.
        speed: The velocities that the joints' motors pull towards.
        damping: Of the joints' motors, as in `Hinge`.
        strength: The motors' greatest torques, in N m or N.
        torque: Applied to joints as it is, in N m or N.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        position: Value = DEFAULTS["robot.initial_position"],
        orientation: Value = DEFAULTS["robot.initial_orientation"],
        *,
        fixed: bool | None = None,
        motors: bool = True,
        present: Value = DEFAULTS["robot.present"],
        **settings: Value | Mapping[str, Value] | None,
    ) -> None:
        require_simulation()
        from butfor.model.assets.robot_links import read_links  # It imports MuJoCo, which reading a dataset must not.

        if not isinstance(fixed, bool | None) or not isinstance(motors, bool):
            raise InputError("a robot's fixed and motors must be True or False, the same in every episode")
        self._placement = {"present": present, "initial_position": position, "initial_orientation": orientation}
        self._links = read_links(asset_file(path), reserved=[*self._placement, *_SETTINGS.values()])
        self._fixed = fixed
        self._motors = motors
        for keyword, value in settings.items():
            self._check_setting(keyword, value)
        self._settings = {keyword: value for keyword, value in settings.items() if value is not None}

    @property
    def links(self) -> tuple[str, ...]:
        """The names of the links, from the base outwards."""
        return tuple(link.name for link in self._links)

    @property
    def joints(self) -> tuple[str, ...]:
        """The names of the hinges and sliders, from the base outwards."""
        return tuple(link.joint.name for link in self._links if link.joint and link.joint.kind != "fixed")

    def declare(self, draft: Draft, name: str) -> None:
        draft.define_properties(name, "robot", self._placement)
        settings = {keyword: self._by_name(draft, name, keyword) for keyword in self._settings}

        assemblies: dict[str, str] = {}
        for link in self._links:
            # A file may hold loose objects beside the robot, and those must collide with it.
            is_loose = link.free and link is not self._links[0]
            assemblies[link.name] = f"{name}.{link.name}" if is_loose else assemblies.get(link.parent, name)
            given = _settings_of(link.name, settings, _LINK_SETTINGS)
            self._declare_link(draft, name, link, given, assembly=assemblies[link.name], is_loose=is_loose)

        # A joint that mimics another reads it, so it comes after all that do not.
        jointed = [(link, link.joint) for link in self._links if link.joint]
        leaders = [(link, joint) for link, joint in jointed if joint.mimics is None]
        followers = [(link, joint) for link, joint in jointed if joint.mimics is not None]
        for link, joint in leaders + followers:
            self._declare_joint(draft, name, link, joint, _settings_of(joint.name, settings, _JOINT_SETTINGS))

    def _check_setting(self, keyword: str, value: object) -> None:
        if keyword not in _SETTINGS:
            raise InputError(f"a robot has no setting {keyword!r}; {suggest(keyword, _SETTINGS)}")
        if not isinstance(value, Mapping):
            return
        what = "link" if keyword in _LINK_SETTINGS else "moving joint"
        known = self.links if keyword in _LINK_SETTINGS else self.joints
        for name in value:
            if name not in known:
                raise InputError(f"{keyword}: the robot has no {what} {name!r}; {suggest(str(name), known)}")

    def _by_name(self, draft: Draft, name: str, keyword: str) -> Mapping[str, Value]:
        """Return a setting by link or joint. One value for all becomes a variable of the robot, which each reads."""
        value = self._settings[keyword]
        if isinstance(value, Mapping):
            return value
        shared = draft.define(f"{name}.{_SETTINGS[keyword]}", value)
        if keyword in _LINK_SETTINGS:
            return dict.fromkeys(self.links, shared)
        if shared.width == 0:
            return dict.fromkeys(self.joints, shared)
        if shared.width != len(self.joints):
            raise InputError(
                f"{name}: {keyword} is {shape_words(shared.width)}, but there are {len(self.joints)} joints: "
                f"{', '.join(self.joints)}; give a number for each, or a dict by name"
            )
        return dict(zip(self.joints, shared, strict=True))

    def _declare_link(
        self, draft: Draft, name: str, link: RobotLink, given: dict[str, Any], *, assembly: str, is_loose: bool
    ) -> None:
        """Declare a link relative to its parent, so that an arm that sets a link's pose carries its children along."""
        if link.parent:
            parent = self._links[self.links.index(link.parent)]
            offset = parent.rotation.inv().apply(link.position - parent.position)
            rotation = parent.rotation.inv() * link.rotation
            origin, orientation = _initial_pose(draft, f"{name}.{link.parent}")
        else:
            offset = link.position
            rotation = link.rotation
            origin, orientation = _initial_pose(draft, name)
        fixed = not link.free if self._fixed is None or is_loose else self._fixed
        body = Body(
            link.shape,
            position=origin + operation("rotate", orientation, offset),
            orientation=operation("compose", orientation, rotation.as_quat(scalar_first=True)),
            present=draft.read(f"{name}.present"),
            fixed=fixed and not link.joint,
            assembly=assembly,
            **(link.settings | given),
        )
        body.declare(draft, f"{name}.{link.name}")

    def _declare_joint(
        self, draft: Draft, name: str, link: RobotLink, joint: RobotJoint, given: dict[str, Any]
    ) -> None:
        child = draft.read(f"{name}.{link.name}")
        parent = draft.read(f"{name}.{link.parent}") if link.parent else None
        if joint.kind == "fixed":
            Weld(child, parent).declare(draft, f"{name}.{joint.name}")
            return
        settings = self._joint_settings(draft, name, joint, given)
        origin, orientation = _initial_pose(draft, f"{name}.{link.name}")
        anchor = origin + operation("rotate", orientation, joint.anchor)
        axis = operation("rotate", orientation, joint.axis)
        joint_type = Hinge if joint.kind == "hinge" else Slider
        joint_type(child, parent, axis=axis, anchor=anchor, **settings).declare(draft, f"{name}.{joint.name}")

    def _joint_settings(self, draft: Draft, name: str, joint: RobotJoint, given: dict[str, Any]) -> dict[str, Any]:
        """Return the keywords of `Hinge`: the file's, then the servo's, then a leader's, and then the author's."""
        full_name = f"{name}.{joint.name}"
        settings: dict[str, Any] = dict(joint.settings)
        if self._motors:
            settings |= joint.servo
        has_spring = bool(joint.settings["stiffness"])
        if not has_spring:
            settings["target"] = Expression("variable", name=f"{full_name}.initial_angle")
        if joint.mimics:
            for keyword in ("angle", "target"):
                leading = draft.read(f"{name}.{joint.mimics.leader}.{_SETTINGS[keyword]}")
                settings[keyword] = joint.mimics.offset + joint.mimics.ratio * leading
        settings |= given
        if "target" in given and "stiffness" not in given and not settings["stiffness"]:
            raise InputError(
                f"{full_name} has no servo, so its target would do nothing; give it a stiffness and a damping"
            )
        return settings


def _signature_with_settings(signature: inspect.Signature) -> inspect.Signature:
    """Return a signature with a keyword for each setting in place of `**settings`."""
    *named, settings = signature.parameters.values()
    keywords = [settings.replace(name=name, kind=inspect.Parameter.KEYWORD_ONLY, default=None) for name in _SETTINGS]
    return signature.replace(parameters=[*named, *keywords])


# The settings are collected by `**`, because the order in which they are written is that of their equations, which
# datasets store. This shows them in `help` all the same.
Robot.__init__.__signature__ = _signature_with_settings(inspect.signature(Robot.__init__))  # type: ignore[attr-defined]


def _settings_of(name: str, settings: dict[str, Mapping[str, Value]], keywords: Iterable[str]) -> dict[str, Value]:
    """Return those of these keywords that the author has given for one link or joint."""
    return {keyword: settings[keyword][name] for keyword in keywords if name in settings.get(keyword, ())}


def _initial_pose(draft: Draft, name: str) -> tuple[Expression, Expression]:
    """Return the position and the unit quaternion with which a link, or the robot, starts."""
    orientation = draft.read(f"{name}.initial_orientation")
    return draft.read(f"{name}.initial_position"), orientation / operation("norm", orientation)
