"""The cache of compiled code: shared by many processes, never stale, and not needed for a run."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import butfor

COMPUTE = """
from butfor.compiled.kernels import kernel
from demo.parts import scaled

@kernel
def compute(x):
    return scaled(x) + 1
"""
SCALING = """
import library
from butfor.compiled.kernels import routine
from ..constants import (  # a comment (with brackets)
    FACTOR,
)

OFFSET = library.offset()

@routine
def scaled(x):
    return x * FACTOR + OFFSET
"""
FILES = {
    "demo/__init__.py": "",
    "demo/compute.py": COMPUTE,
    "demo/constants.py": "FACTOR = 2",
    "demo/unrelated.py": "",
    "demo/parts/__init__.py": "from .scaling import scaled",
    "demo/parts/scaling.py": SCALING,
    "library/__init__.py": "from library.inner import offset",
    "library/inner.py": "def offset(): return 0",
    "library-1.0.dist-info/METADATA": "",
}
REPORT = """
from numba.core import event
with event.install_recorder("numba:run_pass") as passes:
    result = {expression}
print(result, "compiled" if passes.buffer else "loaded")
"""


class Project:
    """A package whose kernel reaches a constant through a re-export and a relative import, and uses a library."""

    def __init__(self, folder: Path):
        self.folder = folder
        self.cache = folder / "demo" / "__pycache__"
        for name, text in FILES.items():
            self.write(name, text)

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)

    def start(self, expression="compute(10)", before="", **settings):
        environment = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
        environment["HOME"] = environment["XDG_CACHE_HOME"] = str(self.folder / "home")
        environment["PYTHONPATH"] = str(Path(butfor.__file__).parents[1])
        code = f"from demo.compute import *\n{before}\n{REPORT.format(expression=expression)}"
        # Python's own cache overlooks an edit that keeps a file's size, within one second.
        prelude = "import sys; sys.dont_write_bytecode = True\n"
        command = [sys.executable, "-c", prelude + code]
        return subprocess.Popen(command, cwd=self.folder, env=environment | settings, stdout=subprocess.PIPE, text=True)

    def run(self, *arguments, **settings):
        return self.start(*arguments, **settings).communicate()[0].strip()

    def entries(self):
        return list(self.cache.iterdir())


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.fixture
def warm(project):
    assert project.run() == "21 compiled"
    return project


def test_a_second_run_compiles_nothing_even_if_an_unrelated_file_changed(warm):
    warm.write("demo/unrelated.py", "FACTOR = 5")
    assert warm.run() == "21 loaded"


def test_a_changed_callee_or_constant_is_compiled_again_and_replaces_the_old_code(warm):
    warm.write("demo/constants.py", "FACTOR = 3")
    assert warm.run() == "31 compiled"
    warm.write("demo/parts/scaling.py", SCALING.replace("x * FACTOR", "x - FACTOR"))
    assert warm.run() == "8 compiled"
    assert len(warm.entries()) == 1


def test_another_release_of_a_library_is_compiled_again(warm):
    warm.write("library/inner.py", "def offset(): return 100")
    (warm.folder / "library-1.0.dist-info").rename(warm.folder / "library-1.1.dist-info")
    assert warm.run() == "121 compiled"


def test_code_that_is_edited_during_a_run_is_not_kept_under_its_new_source(project):
    edit = "import pathlib, time; time.sleep(0.05); pathlib.Path('demo/constants.py').write_text('FACTOR = 3')"
    assert project.run(before=edit) == "21 compiled"
    assert project.run() == "31 compiled"


def test_simultaneous_first_runs_with_other_types_and_cpus_each_get_their_own_code(project):
    generic = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}
    variants = [("compute(10)", {}, "21"), ("compute(0.25)", {}, "1.5"), ("compute(10)", generic, "21")]
    started = [(project.start(call, **cpu), expected) for call, cpu, expected in variants * 2]
    for process, expected in started:
        assert process.communicate()[0].split()[0] == expected
    assert len(project.entries()) == len(variants)
    for call, cpu, expected in variants:
        assert project.run(call, **cpu) == f"{expected} loaded"


def flip_a_bit(content):
    damaged = bytearray(content)
    damaged[content.index(b"ELF" if sys.platform == "linux" else b"compute") + 100] ^= 1
    return damaged


@pytest.mark.parametrize(
    ("pattern", "damage"),
    [("*.nbc", lambda content: content[:200]), ("*.nbi", lambda content: b""), ("*.nbc", flip_a_bit)],
    ids=["truncated code", "empty index", "one wrong bit"],
)
def test_a_damaged_file_is_compiled_again_and_mended(warm, pattern, damage):
    (file,) = warm.cache.rglob(pattern)
    file.write_bytes(damage(file.read_bytes()))
    assert warm.run() == "21 compiled"
    assert warm.run() == "21 loaded"


def test_numbas_cache_folder_is_used_if_it_is_set(project):
    chosen = project.folder / "chosen"
    assert project.run(NUMBA_CACHE_DIR=str(chosen)) == "21 compiled"
    assert project.run(NUMBA_CACHE_DIR=str(chosen)) == "21 loaded"
    assert not project.cache.exists()


def test_a_read_only_install_caches_in_the_users_folder(project):
    project.cache.touch()  # A file in the folder's place stops root too, as permissions do not.
    assert project.run() == "21 compiled"
    assert project.run() == "21 loaded"


def test_a_run_needs_no_writable_folder(project):
    project.cache.touch()
    (project.folder / "home").touch()
    assert project.run() == "21 compiled"


def test_a_run_survives_a_full_disk(project):
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))"
    assert project.run(before=limit) == "21 compiled"
    assert project.entries() == []


def test_a_callback_is_kept_too(project):
    callback = """
from numba import types
from butfor.compiled.kernels import callback

def build():
    @callback(types.intp(types.intp))
    def triple(x):
        return 3 * x

    return triple
"""
    project.write("demo/compute.py", callback)
    call = "ctypes.CFUNCTYPE(ctypes.c_ssize_t, ctypes.c_ssize_t)((kept := build()).address)(5)"
    assert project.run(call, "import ctypes") == "15 compiled"
    assert project.run(call, "import ctypes") == "15 loaded"


def test_the_users_own_functions_are_cached_where_numba_puts_them(project):
    project.write("own.py", "import numba\n@numba.njit(cache=True)\ndef double(x): return 2 * x")
    before = "compute(1); import own, numba"
    assert project.run("own.double(4), numba.config.CACHE_LOCATOR_CLASSES", before) == "(8, '') compiled"
    assert len(list((project.folder / "__pycache__").glob("own.double-*.nbi"))) == 1


def test_the_users_choice_of_locator_neither_changes_nor_makes_the_cache_stale(project):
    chosen = {"NUMBA_CACHE_LOCATOR_CLASSES": "InTreeCacheLocator"}
    call = "compute(10), numba.config.CACHE_LOCATOR_CLASSES"
    assert project.run(call, "import numba", **chosen) == "(21, 'InTreeCacheLocator') compiled"
    project.write("demo/constants.py", "FACTOR = 3")
    assert project.run(**chosen) == "31 compiled"
