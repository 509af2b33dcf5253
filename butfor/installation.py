"""Whether this installation can simulate. Reading a dataset needs none of what is checked here.

MuJoCo 4 keeps its files in the distribution `mujoco-core`. MuJoCo 3 keeps files of the same names in `mujoco`. pip does
not notice when one overwrites or deletes the other's, so going from either to the other can leave them mixed.
"""

import functools
import importlib
import os
import sys
from importlib import metadata
from types import ModuleType

from butfor.errors import RunError

MUJOCO_VERSION = "4.2.0"
"""A version that passes butfor's tests."""

_FIRST_MAJOR_WITH_CORE = 4
_UNINSTALL_MUJOCO = "pip uninstall -y mujoco mujoco-core mujoco-studio"


@functools.cache
def require_simulation() -> None:
    """Raise `RunError`, with the way out, unless engines and robot files can be used here. All of them need MuJoCo."""
    if sys.platform == "win32":
        raise RunError(
            "this needs butfor's simulator, which does not run on Windows itself; run it in WSL (`wsl --install`). "
            "The datasets that it writes there can be read, loaded, exported and scored on Windows"
        )
    # Mixed libraries are not safe to load, so the versions are looked at first.
    _refuse_old_mujoco()
    _refuse_broken_mujoco()


def _refuse_old_mujoco() -> None:
    version = _installed_version("mujoco")
    if version is None or int(version.partition(".")[0]) >= _FIRST_MAJOR_WITH_CORE:
        return
    core_version = _installed_version("mujoco-core")
    if core_version is None:
        raise RunError(
            f"simulating needs MuJoCo {MUJOCO_VERSION}, and this environment has {version}. To keep that, simulate in "
            "another environment; its datasets can be read, loaded, exported and scored in this one. "
            f"To replace it, run: {_reinstall(MUJOCO_VERSION)}"
        )
    raise RunError(
        f"mujoco {version} and mujoco-core {core_version} are both installed, and have overwritten each other's files. "
        f"To keep MuJoCo {version}, with which butfor reads datasets but cannot simulate, run: {_reinstall(version)}\n"
        f"To simulate here, run: {_reinstall(MUJOCO_VERSION)}"
    )


def _refuse_broken_mujoco() -> None:
    try:
        # A folder that has lost its `__init__.py` still imports, as an empty package.
        _import_mujoco().mj_versionString()
    except (AttributeError, ImportError, OSError) as error:
        # MuJoCo wraps the cause in advice of its own, and one repair is clearer than two.
        cause = error.__cause__ or error
        raise RunError(
            f"MuJoCo is missing or has lost files ({cause}), as happens when pip upgrades or removes MuJoCo 3; "
            f"run: {_reinstall(MUJOCO_VERSION)}"
        ) from error


def _import_mujoco() -> ModuleType:
    """Return MuJoCo's module, even if `MUJOCO_GL` names an OpenGL that this machine lacks, since butfor uses none."""
    try:
        return importlib.import_module("mujoco")
    except (AttributeError, OSError, RuntimeError):
        backend = os.environ.get("MUJOCO_GL")
        if backend is None:
            raise
    os.environ["MUJOCO_GL"] = "disable"
    try:
        return importlib.import_module("mujoco")
    finally:
        os.environ["MUJOCO_GL"] = backend


def _installed_version(distribution: str) -> str | None:
    try:
        return metadata.version(distribution)
    except metadata.PackageNotFoundError:
        return None


def _reinstall(version: str) -> str:
    """Return the shell command that leaves only this version of MuJoCo, whatever state its files were in."""
    return f"{_UNINSTALL_MUJOCO} && pip install mujoco=={version}"
