"""The arguments and options that several commands share."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any, TypeVar

import click
from click.shell_completion import CompletionItem

Callback = TypeVar("Callback", bound=Callable[..., object])


class EngineChoice(click.Choice[str]):
    """The registered engines. They are looked up only when needed, since the registry imports NumPy."""

    def __init__(self) -> None:
        self.case_sensitive = True

    @cached_property
    def choices(self) -> Sequence[str]:  # type: ignore[override]
        from butfor.model.engines import ENGINES

        return tuple(ENGINES)


def _read_assignments(_context: click.Context, _option: click.Parameter, texts: Sequence[str]) -> dict[str, str] | None:
    """Each NAME=VALUE as a name and its value's text."""
    values: dict[str, str] = {}
    for text in texts:
        name, equals, value = (part.strip() for part in text.partition("="))
        if not equals:
            raise click.BadParameter(f"write NAME=VALUE, not {text!r}")
        if name in values:
            raise click.BadParameter(f"{name} is set twice")
        values[name] = value
    return values or None


def _none_if_absent(_context: click.Context, _option: click.Parameter, texts: Sequence[str]) -> Sequence[str] | None:
    return texts or None


def _join_filters(_context: click.Context, _option: click.Parameter, filters: Sequence[str]) -> str | None:
    if not filters:
        return None
    if len(filters) == 1:
        return filters[0]
    return " and ".join(f"({text})" for text in filters)


def _join_with_commas(_context: click.Context, _option: click.Parameter, texts: Sequence[str]) -> str | None:
    return ",".join(texts) if texts else None


def _complete_scene(_context: click.Context, _argument: click.Parameter, typed: str) -> list[CompletionItem]:
    """The built-in scenes whose names begin so, or else files."""
    from butfor.scenes import scene_names

    names = [CompletionItem(name) for name in scene_names() if name.startswith(typed)]
    return names or [CompletionItem(typed, type="file")]


def _together(*options: Callable[[Any], Any]) -> Callable[[Callback], Callback]:
    """One decorator that adds all these options, in this order."""

    def decorate(command: Callback) -> Callback:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


scene = partial(click.argument, shell_complete=_complete_scene)
dataset = click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
as_json = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
workers = click.option("--workers", type=int, help="CPUs to use.  [default: all that are allowed]")
part = click.option("--part", metavar="I/N", help="Build only shards I, I+N, I+2N, ..., with I from 0.")
overwrite = click.option("--overwrite", is_flag=True, help="Replace the dataset that the folder holds.")
scene_file = click.option("--scene", metavar="FILE.py[:NAME]", help="The scene's file, if it calls Python functions.")

# No setting of a recipe has a default here, so that a recipe file's value stands unless a flag is given.
seed = click.option("--seed", type=int, help="[default: 0]")
engine = click.option("--engine", type=EngineChoice(), help="[default: mujoco]")
shard_size = click.option("--shard-size", type=int, metavar="GROUPS", help="[default: by the bytes in a group]")
scene_options = click.option(
    "--set", multiple=True, callback=_read_assignments, metavar="NAME=VALUE", help="A scene option."
)
arms = click.option(
    "--do",
    multiple=True,
    callback=_none_if_absent,
    metavar="ARM",
    help="An arm: TARGET=VALUE[@START[:STOP]]. Repeatable.",
)
resample = partial(click.option, "--resample", type=click.Choice(["future", "all"]))
channels = partial(click.option, "--render", multiple=True, callback=_join_with_commas, metavar="CHANNELS")
resolution = click.option("--resolution", metavar="PIXELS", help="As in 128, or 256x192.  [default: 128]")

recipe = _together(
    scene("scene"),
    click.option("-o", "--output", metavar="DIR", type=click.Path(path_type=Path), help="The dataset's folder."),
    click.option("-n", "--groups", type=int, help="How many groups.  [default: 100]"),
    seed,
    arms,
    click.option("--repeats", type=int, help="Interventional rollouts of each arm.  [default: 1]"),
    resample(help="What repeats redraw.  [default: future]"),
    scene_options,
    click.option(
        "--where",
        multiple=True,
        callback=_join_filters,
        metavar="EXPRESSION",
        help="Keep only groups whose observational rollout satisfies this. Repeatable.",
    ),
    engine,
    shard_size,
    click.option("--contacts/--no-contacts", default=None, help="Store contact events.  [default: contacts]"),
    channels(help="Store pixels: any of rgb,depth,mask,flow.  [default: none]"),
    resolution,
    overwrite,
)
