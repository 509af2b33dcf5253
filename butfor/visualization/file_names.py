"""The default name of a preview or a report."""

from pathlib import Path

from butfor.model.scene import Scene

_LONGEST_NAME = 100


def default_path(scene: Scene, suffix: str) -> Path:
    """A file in the current folder, named after the scene if that is safe: a stored scene's name is anyone's text."""
    stem = scene.name[:_LONGEST_NAME] if scene.name.isidentifier() else "butfor"
    return Path(stem + suffix)
