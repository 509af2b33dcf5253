"""Where the files that a scene names are."""

import inspect
import os
from pathlib import Path

from butfor.errors import InputError


def asset_file(path: str | os.PathLike[str]) -> Path:
    """Return the file that an author means. A relative path starts at the folder of the code that names it."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"a file is named by its path, the same in every episode, and not by {path!r}")
    file = _authors_folder() / Path(path).expanduser()
    if not file.is_file():
        raise InputError(f"there is no file {file}; a relative path starts at the folder of the scene's file")
    return file


def _authors_folder() -> Path:
    """Return the folder of the nearest caller outside the model, or the working directory if that has no file."""
    frame = inspect.currentframe()
    while frame and frame.f_globals.get("__name__", "").startswith("butfor.model."):
        frame = frame.f_back
    source = Path(frame.f_code.co_filename if frame else "")
    return source.parent if source.is_file() else Path.cwd()
