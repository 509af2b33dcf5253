"""Finds all the source that a compiled function can depend on, by following imports.

Machine code holds its callees and the values of global constants, wherever they were defined.
"""

import ast
import functools
import hashlib
import importlib.util
import os
import re
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

_STARTED = time.time()
_BUTFOR = __name__.partition(".")[0]
_DECORATORS = f"{__package__}.kernels"

# Parsing only these statements is many times quicker than parsing whole files, which every process would have to do.
_IMPORT_STATEMENT = re.compile(
    r"""
    ^[ \t]* (
        from [ ] [\w.]+ [ ] import [ ]* \( (?: [^)\#] | \#.*\n )* \)    # names in brackets, with any comments
      | (?: from | import ) [ ] (?: .*\\\n )* .*                        # one line, with any continuations
    )
    """,
    re.MULTILINE | re.VERBOSE,
)


class SourceFile(NamedTuple):
    path: str
    package: str
    """What the file's relative imports are relative to."""


def source_digest(function: Callable[..., Any]) -> str | None:
    """Return a digest of the function's file, of all that it imports however indirectly, and of libraries' versions.

    Imports are followed within butfor and within the function's own package. The result is None if the files do not
    show what this process runs: if there are none, or one was edited since the process started.
    """
    own_file = SourceFile(function.__code__.co_filename, function.__globals__.get("__package__") or "")
    try:
        files, libraries = _dependencies(own_file)
        edit_times = [Path(file.path).stat().st_mtime for file in files]
    except OSError:
        return None
    now = time.time()
    if any(_STARTED < edited <= now for edited in edit_times):
        return None
    digest = hashlib.sha256()
    for file in sorted(files):
        digest.update(_read(file.path) + b"\0")
    for library in sorted(libraries):
        digest.update(_library_version(library).encode())
    return digest.hexdigest()[:16]


@functools.cache
def _dependencies(start: SourceFile) -> tuple[set[SourceFile], set[str]]:
    """Return the files that `start` reaches by imports, itself included, and the names of the libraries they use."""
    followed_packages = {_BUTFOR, start.package.partition(".")[0]}
    files: set[SourceFile] = set()
    libraries: set[str] = set()
    waiting = [start, *_files_of(_DECORATORS)]
    while waiting:
        file = waiting.pop()
        if file in files:
            continue
        files.add(file)
        for module in _imported_modules(file):
            top_level = module.partition(".")[0]
            if top_level in followed_packages:
                waiting += _files_of(module)
            elif top_level not in sys.stdlib_module_names:
                libraries.add(top_level)
    return files, libraries


@functools.cache
def _read(path: str) -> bytes:
    return Path(path).read_bytes().replace(b"\r\n", b"\n")


@functools.cache
def _imported_modules(file: SourceFile) -> set[str]:
    """Return the absolute names that a file imports, anywhere in it. Some are of a module's members, not of modules."""
    modules: set[str] = set()
    for text in _IMPORT_STATEMENT.findall(_read(file.path).decode(errors="replace")):
        try:
            for statement in ast.parse(text).body:
                modules.update(_names_in(statement, file.package))
        except (SyntaxError, ImportError):
            continue  # A line of a docstring, which only looks like an import.
    return modules


def _names_in(statement: ast.stmt, package: str) -> Iterator[str]:
    if isinstance(statement, ast.ImportFrom):
        origin = importlib.util.resolve_name("." * statement.level + (statement.module or ""), package)
        yield origin
        for alias in statement.names:
            yield f"{origin}.{alias.name}"
    elif isinstance(statement, ast.Import):
        for alias in statement.names:
            # `import a.b` gives access to the members of `a` as well.
            module = alias.name
            while module:
                yield module
                module = module.rpartition(".")[0]


@functools.cache
def _files_of(module: str) -> list[SourceFile]:
    """Return a module's files without importing it, or none if the name is not a module's."""
    parent, _, name = module.rpartition(".")
    top_level, *inner = module.split(".")
    files = []
    for root in getattr(sys.modules.get(top_level), "__path__", ()):
        location = Path(root, *inner)
        if name in _listing(location.parent):
            # A stub lists what a package imports lazily.
            for initialiser in _listing(location) & {"__init__.py", "__init__.pyi"}:
                files.append(SourceFile(str(location / initialiser), module))
        if f"{name}.py" in _listing(location.parent):
            files.append(SourceFile(f"{location}.py", parent))
    return files


@functools.cache
def _listing(folder: Path) -> frozenset[str]:
    try:
        return frozenset(os.listdir(folder))  # noqa: PTH208
    except OSError:
        return frozenset()


@functools.cache
def _library_version(name: str) -> str:
    """Describe a library's installed release without importing it: its metadata's names, and its main file's age.

    `importlib.metadata` would have to read every installed distribution to find the one that provides a module.
    """
    try:
        spec = importlib.util.find_spec(name)
        if spec is None or spec.origin is None:
            return name
        main_file = Path(spec.origin)
        status = main_file.stat()
    except (OSError, ValueError):
        return name
    location = main_file.parent if spec.submodule_search_locations else main_file
    metadata = [entry for entry in _listing(location.parent) if entry.endswith("-info")]
    releases = sorted(entry for entry in metadata if entry.lower().startswith(name.lower()))
    return f"{name} {releases} {status.st_size} {int(status.st_mtime)}"
