"""What the names in a scene refer to, for authors' code and for the text of arms alike."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from butfor.errors import InputError, suggest
from butfor.model.expressions.tree import Expression, UnknownName, component_letters
from butfor.model.properties import HeldBy, properties_of
from butfor.model.scene import Scene, StateField, Variable
from butfor.model.world import Solid


@dataclass(frozen=True)
class Names:
    """A view of the names in the scene called `scene`. The mappings may still be growing."""

    scene: str
    variables: Mapping[str, Variable]
    state: Mapping[str, StateField]
    bodies: Mapping[str, Solid]

    @classmethod
    def of(cls, scene: Scene) -> Names:
        return cls(scene.name, scene.variables, scene.state, {body.name: body for body in scene.bodies})

    def resolve(self, name: str) -> Expression | Handle:
        """Return the variable or state of this full name, or else the thing whose properties' names start with it."""
        if name == "time":
            return Expression("time")
        if name in self.variables:
            variable = self.variables[name]
            if variable.kind == "body.force":
                return _ForceReference("variable", width=variable.width, name=name, names=self)
            return Expression("variable", width=variable.width, name=name)
        if name in self.state:
            return Expression("state", width=self.state[name].width, name=name)
        if name in self.bodies or any(known.startswith(f"{name}.") for known in self.variables):
            return Handle(self, name)
        raise UnknownName(f"no variable {name!r} in scene {self.scene!r}; {self._advice(name)}")

    def owned_by(self, owner: str) -> Iterator[str]:
        """Yield the full names of a thing's state and properties."""
        return (name for name in (*self.state, *self.variables) if name.startswith(f"{owner}."))

    def _advice(self, name: str) -> str:
        owner, _, field = name.rpartition(".")
        body = self.bodies.get(owner)
        row = properties_of("body").get(field)
        if body and row and row.held_by == HeldBy.PRIMITIVES:
            shape = "plane" if body.kind == "plane" else "mesh or a robot link"
            return f"a {shape} has no {field} to set"
        if body and row and row.held_by == HeldBy.MOVABLE and body.fixed:
            return f"{owner} is fixed, so it has no {field}"
        return suggest(name, [*self.variables, *self.state, *self.bodies])


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class _ForceReference(Expression):
    """A force is a vector that also has properties, such as a spring's stiffness."""

    names: Names

    def __getattr__(self, attribute: str) -> Any:
        if attribute.startswith("_") or attribute in component_letters(self.width):
            return super().__getattr__(attribute)
        return self.names.resolve(f"{self.name}.{attribute}")


class Handle:
    """A body, joint, camera or robot that a scene has declared. Its attributes are its variables and its state.

    Its own attributes start with an underscore, so that they can never hide one of those.
    """

    def __init__(self, names: Names, name: str) -> None:
        self._names = names
        self._name = name

    def __getattr__(self, attribute: str) -> Any:
        if attribute.startswith("_"):
            raise AttributeError(attribute)
        return self[attribute]

    def __getitem__(self, attribute: str) -> Any:
        return self._names.resolve(f"{self._name}.{attribute}")

    def __setattr__(self, attribute: str, value: object) -> None:
        if not attribute.startswith("_"):
            raise InputError(
                f"{self._name}.{attribute} cannot be assigned; give it where {self._name} is declared, "
                "and add forces with Force(...)"
            )
        super().__setattr__(attribute, value)

    def __repr__(self) -> str:
        # It is worded for the message that a handle gets where a value belongs: "... is not a number".
        example = next(self._names.owned_by(self._name))
        return f"'{self._name}', which has properties such as {example},"


def solid_of(handle: object, caller: str) -> Solid:
    """Return the body that an argument refers to, or refuse it in the name of the `caller` that got it."""
    if not isinstance(handle, Handle) or handle._name not in handle._names.bodies:
        raise InputError(f"{caller} needs a body that the scene has declared, such as s.crate")
    return handle._names.bodies[handle._name]
