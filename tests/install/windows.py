"""Runs a program with butfor's modules seeing Windows: `python windows.py PROGRAM ARGUMENT...`.

Only butfor is deceived. Its libraries support Windows themselves, and would look for its DLLs.
"""

import builtins
import errno
import fcntl
import os
import platform
import runpy
import signal
import sys
import warnings
from pathlib import Path
from types import ModuleType

import psutil

POSIX_MODULES = {"fcntl", "grp", "posix", "pty", "pwd", "resource", "syslog", "termios", "tty"}

POSIX_IN_OS = (
    "O_CLOEXEC", "O_DIRECTORY", "O_NOFOLLOW", "O_NONBLOCK", "O_SYNC", "chown", "fchmod", "fdatasync", "fork",
    "getegid", "geteuid", "getgid", "getloadavg", "getpgid", "getuid", "killpg", "link", "lockf", "mkfifo", "nice",
    "pathconf", "posix_", "pread", "pwrite", "register_at_fork", "sched_", "setpgid", "setsid", "statvfs", "sync",
    "sysconf", "uname", "wait3", "wait4",
)  # fmt: skip
"""Names, and starts of names, that `os` lacks on Windows. It has `link`, but not on every file system."""

WINDOWS_IN_SIGNAL = {
    "SIGABRT", "SIGFPE", "SIGILL", "SIGINT", "SIGSEGV", "SIGTERM", "SIG_DFL", "SIG_IGN", "Signals",
    "default_int_handler", "getsignal", "raise_signal", "signal",
}  # fmt: skip

NOT_IN_A_FILE_NAME = set('<>:"\\|?*')


def copy_of(module, keeps=lambda name: True, **replaced):
    copy = ModuleType(module.__name__)
    # Looking each name up when it is used keeps those that change, such as `sys.stdout`, current.
    copy.__getattr__ = lambda name: getattr(module if keeps(name) else ModuleType(module.__name__), name)
    vars(copy).update(replaced)
    return copy


def open_no_folder(path, *arguments, **options):
    if Path(path).is_dir():
        raise PermissionError(errno.EACCES, "Windows cannot open a folder", str(path))
    return os.open(path, *arguments, **options)


def sync_only_writable(descriptor):
    if fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE == os.O_RDONLY:
        raise OSError(errno.EBADF, "Windows cannot sync a file that is open only for reading")
    os.fsync(descriptor)


def kill_nothing(*_):
    raise AssertionError("on Windows, os.kill ends or interrupts the process whatever the signal is")


AS_ON_WINDOWS = {
    "os": copy_of(
        os,
        lambda name: not name.startswith(POSIX_IN_OS),
        name="nt",
        open=open_no_folder,
        fsync=sync_only_writable,
        kill=kill_nothing,
    ),
    "platform": copy_of(platform, system=lambda: "Windows"),
    "signal": copy_of(signal, WINDOWS_IN_SIGNAL.__contains__),
    "sys": copy_of(sys, platform="win32"),
}

real_import = builtins.__import__


def import_as_on_windows(name, globals=None, locals=None, fromlist=(), level=0):
    importer = (globals or {}).get("__name__", "")
    if importer.partition(".")[0] == "butfor":
        if name in POSIX_MODULES:
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)
        if name in AS_ON_WINDOWS:
            return AS_ON_WINDOWS[name]
    return real_import(name, globals, locals, fromlist, level)


def rename_as_on_windows(event, arguments):
    """Refuse to rename what is open, to rename over a folder, or to give a name that Windows forbids."""
    if event != "os.rename":
        return
    source, target = (Path(os.fsdecode(path)).absolute() for path in arguments[:2])
    if not source.is_relative_to(Path.cwd()):
        return
    open_files = [Path(file.path) for file in psutil.Process().open_files()]
    if target.is_dir() or any(file.is_relative_to(source) or file == target for file in open_files):
        raise PermissionError(errno.EACCES, "Windows cannot rename this", str(source))
    if any(NOT_IN_A_FILE_NAME & set(path.name) for path in [target, *source.rglob("*")]):
        raise OSError(errno.EINVAL, "Windows forbids a name in this", str(target))


if __name__ == "__main__":
    builtins.__import__ = import_as_on_windows
    sys.addaudithook(rename_as_on_windows)
    sys.stdout.reconfigure(encoding="cp1252", errors="strict")
    # Python gives this warning, under `-X warn_default_encoding`, for text in the locale's encoding.
    warnings.simplefilter("ignore", EncodingWarning)
    warnings.filterwarnings("error", category=EncodingWarning, module="butfor")
    del sys.argv[0]
    runpy.run_path(sys.argv[0], run_name="__main__")
