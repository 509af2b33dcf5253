"""What the names in a scene refer to, for authors' code and for the text of arms alike."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from butfor.errors import InputError, suggest
from butfor.model.expressions.tree import Expression, UnknownName, component_letters
from butfor.model.scene import Scene, StateField, Variable
from butfor.model.world import Solid


@dataclass(frozen=True)
class Names:
    """A view of a scene's names. The mappings may still be growing."""

    scene: str
    variables: Mapping[str, Variable]
    state: Mapping[str, StateField]
    bodies: Mapping[str, Solid]

    @classmethod
    def of(cls, scene: Scene) -> Names:
        return cls(scene.name, scene.variables, scene.state, {body.name: body for body in scene.bodies})

    def resolve(self, name: str) -> Expression | Handle:
        """The variable or state of this full name, or the thing whose properties' names start with it."""
        if name == "time":
            return Expression("time")
        if name in self.variables and self.variables[name].kind == "body.force":
            return _Force("variable", width=3, name=name, names=self)
        if name in self.variables:
            return Expression("variable", width=self.variables[name].width, name=name)
        if name in self.state:
            return Expression("state", width=self.state[name].width, name=name)
        if name in self.bodies or any(known.startswith(f"{name}.") for known in self.variables):
            return Handle(self, name)
        raise UnknownName(f"no variable {name!r} in scene {self.scene!r}; {self._advice(name)}")

    def under(self, owner: str) -> Iterable[str]:
        return (name for name in (*self.state, *self.variables) if name.startswith(f"{owner}."))

    def _advice(self, name: str) -> str:
        owner, _, field = name.rpartition(".")
        body = self.bodies.get(owner)
        if body and field == "size":
            return f"a {'plane' if body.kind == 'plane' else 'mesh or a robot link'} has no size to set"
        if body and body.fixed and field in ("mass", "force", "torque", "initial_velocity", "initial_angular_velocity"):
            return f"{owner} is fixed, so it has no {field}"
        return suggest(name, [*self.variables, *self.state, *self.bodies])


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class _Force(Expression):
    """A force is a vector that also has properties, such as a spring's stiffness."""

    names: Names

    def __getattr__(self, attribute: str) -> Any:
        if attribute.startswith("_") or attribute in component_letters(self.width):
            return super().__getattr__(attribute)
        return self.names.resolve(f"{self.name}.{attribute}")


class Handle:
    """A body, joint, camera or robot. Its attributes are its variables and its state."""

    def __init__(self, names: Names, name: str) -> None:
        self._names = names
        self._name = name

    def __getattr__(self, attribute: str) -> Any:
        if attribute.startswith("_"):
            raise AttributeError(attribute)
        return self[attribute]

    def __getitem__(self, attribute: str) -> Any:
        return self._names.resolve(f"{self._name}.{attribute}")

    def __setattr__(self, attribute: str, value: Any) -> None:
        if not attribute.startswith("_"):
            raise InputError(
                f"{self._name}.{attribute} cannot be assigned; give it where {self._name} is declared, "
                "and add forces with Force(...)"
            )
        super().__setattr__(attribute, value)

    def __repr__(self) -> str:
        return f"'{self._name}', which has properties such as {next(iter(self._names.under(self._name)))},"


def solid_of(handle: Any, user: str) -> Solid:
    """The body that an argument of `user` must be."""
    if not isinstance(handle, Handle) or handle._name not in handle._names.bodies:
        raise InputError(f"{user} needs a body that the scene has declared, such as s.crate")
    return handle._names.bodies[handle._name]
