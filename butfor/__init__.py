"""Physics datasets with exact observational, interventional and counterfactual twins.

The public names are listed in `__init__.pyi`. Each is imported on first use, so that the command line starts quickly.
`Environment` needs the `gym` extra.
"""

from importlib.util import find_spec

import lazy_loader

__getattr__, _, __all__ = lazy_loader.attach_stub(__name__, __file__)

# `import *` and `help` load every name that is listed. Asking for this one by name still says what to install.
if find_spec("gymnasium") is None:
    __all__ = [name for name in __all__ if name != "Environment"]


def __dir__() -> list[str]:
    return list(__all__)
