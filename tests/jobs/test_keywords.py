"""Python's keywords, the flags and `help()` all have exactly the settings of a recipe."""

import inspect
import re

import pytest

import butfor
from butfor import InputError
from butfor.cli import main
from butfor.model.engines import DEFAULT_ENGINE, ENGINES
from butfor.model.recipe import RUN_KEYS, Recipe
from tests.jobs.datasets import QUIET

RECIPE_JOBS = ("generate", "estimate", "submit")
JOBS = (*RECIPE_JOBS, "whatif", "verify", "add_pixels")
SETTINGS = {*Recipe.model_fields, *RUN_KEYS}


def parameters_of(job):
    return inspect.signature(getattr(butfor, job)).parameters


@pytest.mark.parametrize("job", RECIPE_JOBS)
def test_each_setting_is_a_keyword_that_leaves_a_recipe_files_value_alone(job):
    parameters = parameters_of(job)
    assert {parameters[name].default for name in SETTINGS - {"scene"}} == {None}


@pytest.mark.parametrize("job", JOBS)
def test_help_describes_exactly_the_arguments(job):
    arguments = inspect.getdoc(getattr(butfor, job)).partition("Args:")[2].partition("Returns:")[0]
    assert re.findall(r"^    (\w+): ", arguments, re.MULTILINE) == list(parameters_of(job))


@pytest.mark.parametrize("command", ["generate", "submit"])
def test_each_setting_has_a_flag(command):
    assert {option.name for option in main.commands[command].params} >= SETTINGS - {"workers"}


@pytest.mark.parametrize("command", ["generate", "submit", "preview"])
def test_the_flag_offers_the_registered_engines(command):
    (engine,) = (option for option in main.commands[command].params if option.name == "engine")
    assert list(engine.type.choices) == list(ENGINES)
    assert engine.help == f"[default: {DEFAULT_ENGINE}]"


@pytest.mark.parametrize("job", RECIPE_JOBS)
def test_a_misspelt_keyword_gets_a_suggestion(tmp_path, job):
    with pytest.raises(InputError, match="no setting 'sed'; did you mean 'seed'"):
        getattr(butfor, job)("push", tmp_path, sed=3)


def test_every_keyword_reaches_the_manifest(tmp_path):
    given = {
        "groups": 2,
        "seed": 3,
        "do": ("effort=9",),
        "repeats": 2,
        "resample": "all",
        "where": "load > 0",
        "engine": DEFAULT_ENGINE,
        "contacts": False,
        "render": ("mask",),
        "resolution": (8, 6),
        "shard_size": 1,
    }
    stored = dict(butfor.generate("push", tmp_path, set={"duration": 0.1}, **given, **QUIET).manifest.recipe)
    assert stored.pop("set")["duration"] == 0.1
    assert stored == {"scene": "push", **given}
