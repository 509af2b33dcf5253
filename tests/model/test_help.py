"""`help()` shows and explains every argument of the scene language."""

import inspect
import re

import pytest

import butfor

LANGUAGE = [name for name in butfor.__all__ if getattr(butfor, name).__module__.startswith("butfor.model.")]


@pytest.mark.parametrize("name", LANGUAGE)
def test_every_argument_is_named_and_explained(name):
    public = getattr(butfor, name)
    parameters = inspect.signature(public).parameters.values()
    _, _, arguments = inspect.getdoc(public).partition("Args:")
    assert all(parameter.kind != parameter.VAR_KEYWORD for parameter in parameters)
    assert re.findall(r"^    \*?(\w+): ", arguments, re.MULTILINE) == [parameter.name for parameter in parameters]
