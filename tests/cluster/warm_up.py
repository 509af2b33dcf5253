"""Importing this loads all compiled code, so that processes forked afterwards are killed at work and not in imports."""

import tempfile

from tests.jobs.datasets import generate

with tempfile.TemporaryDirectory() as folder:
    generate(folder, groups=1)
