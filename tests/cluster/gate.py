"""Imported by the scene beside it, so that workers on a cluster must find a user's own module."""

import os
import time
from pathlib import Path


def wait_at_gate(folder):
    """While the folder has a file named `closed`, whoever is writing a shard there stays here."""
    folder = Path(folder)
    while (folder / "closed").exists() and any(folder.glob(".shard-*")):
        (folder / f"waiting-{os.getpid()}").touch()
        time.sleep(0.05)
