"""Finds scenes. Each module of this package is one built-in scene, a function of the module's own name."""

import pkgutil
import runpy
import sys
from importlib import import_module
from pathlib import Path

from butfor.errors import InputError, suggest
from butfor.model.language.decorator import SceneFunction, located


def scene_names() -> list[str]:
    """List the built-in scenes.

    Returns:
        Their names, in alphabetical order.
    """
    return sorted(module.name for module in pkgutil.iter_modules(__path__))


def find_scene(name: str) -> SceneFunction:
    """Find a scene by name. A file is run, as a script would be.

    Args:
        name: A built-in scene's name, or `path/to/file.py:function`. The function may be left out if the file has
            only one scene.

    Returns:
        The scene's function. Call it, with any options, to build the scene.

    Raises:
        InputError: If there is no such scene, or its file fails.
    """
    if name in scene_names():
        built_in: SceneFunction = getattr(import_module(f"{__name__}.{name}"), name)
        return built_in
    if name.endswith(".py"):
        return _scene_in_file(name, function="")
    file, _, function = name.rpartition(":")
    if not file.endswith(".py"):
        raise InputError(f"no scene {name!r}; {suggest(name, scene_names())} (or give path/to/file.py:function)")
    return _scene_in_file(file, function)


def _scene_in_file(file: str, function: str) -> SceneFunction:
    scenes = _scenes_in(Path(file).expanduser())
    if not function and len(scenes) == 1:
        return next(iter(scenes.values()))
    if not scenes:
        raise InputError(f"{file} defines no scene; put @scene above the function")
    if function not in scenes:
        problem = f"no scene {function!r} in {file}" if function else f"name a scene after the file, as in {file}:NAME"
        raise InputError(f"{problem}; {suggest(function, scenes)}")
    return scenes[function]


def _scenes_in(path: Path) -> dict[str, SceneFunction]:
    if not path.is_file():
        raise InputError(f"there is no file {path}")
    # As for a script, the modules beside the file can be imported.
    folder = str(path.parent.resolve())
    if folder not in sys.path:
        sys.path.append(folder)
    with located(str(path)):
        names = runpy.run_path(str(path), run_name="butfor_scene")
    return {name: value for name, value in names.items() if isinstance(value, SceneFunction)}
