"""Keeps machine code on disk, where any number of processes and machines may share it.

Numba reads and writes the files, through `cache=True`. This module only chooses their folder, an *entry*:

- An entry holds one function for one signature and one kind of CPU. It is written under a temporary name, renamed, and
  never changed, so it needs no lock. Numba's own folders hold an index and numbered files, which writers can mix up.
- Its name ends in a digest of all the source that went into it. Numba alone would watch only the function's own file:
  https://github.com/numba/numba/issues/8851
- It holds a checksum, since damaged machine code would crash the process.
"""

import contextlib
import hashlib
import os
import shutil
import sys
import tempfile
import threading
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numba
from llvmlite import binding as llvm

from butfor.compiled.sources import source_digest

Decorator = Callable[..., Callable[[Callable[..., Any]], object]]
"""`numba.njit` or `numba.cfunc`, given a signature and every option but `cache`."""

_CHECKSUM_FILE = "checksum"
_CODE_SETTINGS = ("CPU_NAME", "CPU_FEATURES", "ENABLE_AVX", "OPT", "BOUNDSCHECK")
_NUMBAS_LOCATORS = (
    "UserProvidedCacheLocator,InTreeCacheLocator,UserWideCacheLocator,IPythonCacheLocator,ZipCacheLocator"
)
_LOCATOR_LOCK = threading.RLock()


def load_or_compile(function: Callable[..., Any], signature: object, decorator: Decorator) -> object:
    """Return the compiled function, from disk if it is there. A cache that cannot be used only costs time."""
    for entry in _entries(function, signature):
        if _is_intact(entry):
            # Unpickling can raise anything. An error in the function itself is raised again below.
            with contextlib.suppress(Exception):
                return _decorate(Locator(function, entry, writable=False), decorator)
            _remove(entry)
        if _is_writable(entry.parent):
            with contextlib.suppress(OSError):
                return _compile_into(entry, function, decorator)
            break
    return decorator(cache=False)(function)


def is_cached(function: Callable[..., Any], signature: object) -> bool:
    return any(map(_is_intact, _entries(function, signature)))


def _entries(function: Callable[..., Any], signature: object) -> list[Path]:
    """Return where a function's entry may be, in the order to try. One whose source cannot be read has no place."""
    sources = source_digest(function)
    if sources is None:
        return []
    name = f"{function.__name__}-{_variant_digest(function, signature)}.{sources}"
    return [folder / name for folder in _cache_folders(function)]


@dataclass(frozen=True)
class Locator:
    """Tells Numba where one function's files are. The methods are those of `NUMBA_CACHE_LOCATOR_CLASSES`."""

    function: Callable[..., Any]
    folder: Path
    writable: bool

    current: ClassVar["Locator | None"] = None

    @classmethod
    def from_function(cls, function: Callable[..., Any], file: str) -> "Locator | None":
        """Return None for any function but the one being compiled, which sends Numba on to its own locators."""
        if cls.current is not None and cls.current.function is function:
            return cls.current
        return None

    def get_cache_path(self) -> str:
        return str(self.folder)

    def ensure_cache_path(self) -> None:
        if not self.writable:
            raise PermissionError(f"{self.folder} is finished, and other processes may be reading it")
        self.folder.mkdir(exist_ok=True)

    # The folder's name already tells apart all that these two would.
    def get_source_stamp(self) -> int:
        return 0

    def get_disambiguator(self) -> str:
        return "0"


def _decorate(locator: Locator, decorator: Decorator) -> object:
    """Have Numba load or compile a function in the locator's folder, and leave its settings as they were."""
    with _LOCATOR_LOCK:
        configured = numba.config.CACHE_LOCATOR_CLASSES
        outer = Locator.current
        numba.config.CACHE_LOCATOR_CLASSES = f"{__name__}.{Locator.__name__},{configured or _NUMBAS_LOCATORS}"
        Locator.current = locator
        try:
            return decorator(cache=True)(locator.function)
        finally:
            numba.config.CACHE_LOCATOR_CLASSES = configured
            Locator.current = outer


def _compile_into(entry: Path, function: Callable[..., Any], decorator: Decorator) -> object:
    draft = entry.with_name(f"draft-{uuid.uuid4().hex}")
    try:
        compiled = _decorate(Locator(function, draft, writable=True), decorator)
        # Renaming fails if another process has finished first, and its entry is as good.
        with contextlib.suppress(OSError):
            (draft / _CHECKSUM_FILE).write_bytes(_checksum(draft))
            _remove_outdated(entry)
            draft.rename(entry)
        return compiled
    finally:
        _remove(draft)


def _remove_outdated(entry: Path) -> None:
    """Remove this variant's entries that were compiled from other source, or are damaged."""
    for other in entry.parent.glob(f"{entry.stem}.*"):
        if other != entry or not _is_intact(other):
            _remove(other)


def _remove(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)


def _checksum(entry: Path) -> bytes:
    digest = hashlib.sha256()
    for file in sorted(entry.glob("*.nb?")):
        digest.update(file.read_bytes())
    return digest.digest()


def _is_intact(entry: Path) -> bool:
    try:
        return (entry / _CHECKSUM_FILE).read_bytes() == _checksum(entry)
    except OSError:
        return False


def _is_writable(folder: Path) -> bool:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return False
    return True


def _cache_folders(function: Callable[..., Any]) -> Iterator[Path]:
    """Yield the folders to try, in Numba's own order: `NUMBA_CACHE_DIR`, beside the source, and the user's cache."""
    if numba.config.CACHE_DIR:
        yield Path(numba.config.CACHE_DIR, "butfor")
    yield Path(function.__code__.co_filename).parent / "__pycache__"
    # A user without a home folder keeps the tilde.
    users_cache = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))  # noqa: PTH111
    if users_cache.is_absolute():
        yield users_cache / "butfor"


def _variant_digest(function: Callable[..., Any], signature: object) -> str:
    """Return a digest of what tells apart entries that are valid side by side: install, function, signature and CPU."""
    try:
        cpu_features = llvm.get_host_cpu_features().flatten()
    except RuntimeError:
        cpu_features = "unknown"
    install = (sys.prefix, sys.implementation.cache_tag)
    definition = (function.__code__.co_filename, function.__qualname__, str(signature))
    cpu = (llvm.get_process_triple(), llvm.get_host_cpu_name(), cpu_features)
    settings = [getattr(numba.config, name, None) for name in _CODE_SETTINGS]
    return hashlib.sha256(repr((install, definition, cpu, settings)).encode()).hexdigest()[:16]
