"""What `import butfor` offers when no extra is installed."""

import subprocess
import sys
from pathlib import Path

import butfor

ROOT = Path(__file__).parent.parent

WITHOUT_EXTRAS = """
import pydoc
import sys

for module in "PIL av distributed gymnasium jinja2 matplotlib pyarrow pybullet pygraphviz submitit".split():
    sys.modules[module] = None

import butfor
from butfor import *

assert "generate(" in pydoc.render_doc(butfor, renderer=pydoc.plaintext)
assert "mujoco" not in sys.modules
print(*(name for name in dir(butfor) if name in globals()))
try:
    butfor.Environment
except InputError as error:
    print(error)
"""


def test_every_name_but_the_environment_loads_without_extras():
    names, refusal = subprocess.check_output([sys.executable, "-c", WITHOUT_EXTRAS], cwd=ROOT, text=True).splitlines()
    assert set(dir(butfor)) - set(names.split()) == {"Environment"}
    assert "pip install '.[gym]'" in refusal
