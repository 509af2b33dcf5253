"""Imported by the scene beside it, so that workers on a cluster must find a user's own module."""

import json
import os
import time
from pathlib import Path


def is_barred(folder, aims):
    """Whether the folder has a file named `closed` that does not list all these aims."""
    try:
        passing = json.loads((folder / "closed").read_text())
    except FileNotFoundError:
        return False
    return not set(aims) <= set(passing)


def wait_at_gate(folder, aims):
    """While these aims are barred, stay here and say so."""
    folder = Path(folder)
    while is_barred(folder, aims):
        (folder / f"waiting-{os.getpid()}").touch()
        time.sleep(0.05)
