"""Runs the command line as a user would, and watches processes."""

import ipaddress
import json
import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

import butfor as library
from tests.jobs.datasets import ARMS, QUIET, files

BIN = Path(sys.executable).parent
PUSH = ["push", "-n", "30", "--shard-size", "4", "--set", "duration=0.3", *(f"--do={arm}" for arm in ARMS)]
GATED = str(Path(__file__).with_name("gated.py"))


def start(*arguments, **settings):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, "start_new_session": True}
    return subprocess.Popen([BIN / "butfor", *map(str, arguments)], **pipes | settings)


def finish(process, status=0):
    out, err = process.communicate(timeout=300)
    assert process.returncode == status, err
    assert "Traceback" not in err
    return out + err


def butfor(*arguments, status=0, **settings):
    return finish(start(*arguments, **settings), status)


def gated(folder):
    return [GATED, "-n", "12", "--shard-size", "4", "--do", "aim=3", "--set", f"folder={folder}", "-o", folder]


def close_gate(folder):
    """Write the first shard. The next writer will stop in the middle of a later one."""
    library.generate(
        GATED, folder, groups=12, shard_size=4, do="aim=3", set={"folder": str(folder)}, part="0/3", **QUIET
    )
    # The groups that are stored may pass, since every writer first simulates them again.
    stored = library.load(folder, partial=True)["observational/variables/aim"]
    (folder / "closed").write_text(json.dumps([3, *stored.tolist()]))


def open_gate(folder):
    (folder / "closed").unlink()


def waiting(folder):
    """The processes that have reached the gate."""
    return {int(path.name.partition("-")[2]) for path in folder.glob("waiting-*")}


def write_helped_scene(folder, limit):
    """A scene's file that calls a function of the module beside it. No group reaches the limit."""
    (folder / "clipping.py").write_text(f"LIMIT = {limit}\ndef clip(aim):\n    return aim.clip(0, LIMIT)\n")
    (folder / "helped.py").write_text(
        "from butfor import Body, Sphere, Uniform, call, scene\n"
        "from clipping import clip\n"
        "@scene(duration=0.1)\n"
        "def helped(s):\n"
        "    s.aim = Uniform(1, 2)\n"
        "    s.ball = Body(Sphere(0.1), mass=call(clip, s.aim))\n"
    )
    return folder / "helped.py"


def leftovers(folder):
    return [name for name in files(folder) if name.startswith(".")]


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "what the test waits for did not happen"
        time.sleep(0.05)
    return result


def session(leader):
    """The live processes of the session that a process began."""
    members = []
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if os.getsid(process.pid) == leader and process.status() != psutil.STATUS_ZOMBIE:
                members.append(process)
    return members


def assert_loopback_only(pids):
    sockets = [each for pid in pids for each in psutil.Process(pid).net_connections() if each.status == "LISTEN"]
    assert sockets
    assert all(ipaddress.ip_address(each.laddr.ip).is_loopback for each in sockets), sockets
