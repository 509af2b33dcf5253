"""Imported by the scene beside it, so that workers on a cluster must find a user's own module."""

import os
import time
from pathlib import Path


def wait_at_gate(folder):
    """While the folder has a file named `closed`, stay here and say so."""
    folder = Path(folder)
    while (folder / "closed").exists():
        (folder / f"waiting-{os.getpid()}").touch()
        time.sleep(0.05)
