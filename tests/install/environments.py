"""New virtual environments, in which commands run as a user would type them."""

import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[2]
UV = Path(sys.executable).with_name("uv")


@dataclass(frozen=True)
class Environment:
    """An activated virtual environment, which is `env` in the working `folder`."""

    folder: Path

    @classmethod
    def create(cls, folder, *packages):
        """Return a new environment that has pip and these packages."""
        subprocess.run([UV, "venv", "--quiet", "--python", sys.executable, folder / "env"], check=True)
        subprocess.run([UV, "pip", "install", "--quiet", "--python", folder / "env", "pip", *packages], check=True)
        return cls(folder)

    def run(self, command, status=0):
        """Return all that a shell command prints. It must exit with `status`, and show no traceback."""
        environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        environment["PIP_COMPILE"] = "false"  # Most of pip's time would go into bytecode that is never used.
        environment["VIRTUAL_ENV"] = str(self.folder / "env")
        environment["PATH"] = os.pathsep.join([str(self.folder / "env/bin"), str(UV.parent), os.environ["PATH"]])
        finished = subprocess.run(command, shell=True, cwd=self.folder, env=environment, capture_output=True, text=True)
        assert finished.returncode == status, finished.stdout + finished.stderr
        assert "Traceback" not in finished.stderr, finished.stderr
        return finished.stdout + finished.stderr
