"""Options that several commands share, and the printing that `--json` switches."""

import json
import sys
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import click
from click.shell_completion import CompletionItem

Command = TypeVar("Command", bound=Callable[..., Any])


def _pairs(_context: click.Context, _option: click.Parameter, texts: tuple[str, ...]) -> dict[str, str] | None:
    pairs: dict[str, str] = {}
    for text in texts:
        name, equals, value = (part.strip() for part in text.partition("="))
        if not equals or name in pairs:
            raise click.BadParameter(f"{name} is set twice" if equals else f"write NAME=VALUE, not {text!r}")
        pairs[name] = value
    return pairs or None


def _or_none(_context: click.Context, _option: click.Parameter, value: Any) -> Any:
    return value or None


def _all_of(_context: click.Context, _option: click.Parameter, filters: tuple[str, ...]) -> str | None:
    return " and ".join(f"({text})" for text in filters) if len(filters) > 1 else next(iter(filters), None)


def _joined(_context: click.Context, _option: click.Parameter, texts: tuple[str, ...]) -> str | None:
    return ",".join(texts) if texts else None


def _scenes_or_files(_context: click.Context, _argument: click.Parameter, typed: str) -> list[CompletionItem]:
    from butfor.scenes import scene_names

    names = [CompletionItem(name) for name in scene_names() if name.startswith(typed)]
    return names or [CompletionItem(typed, type="file")]


def stack(*options: Callable[[Any], Any]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


scene = partial(click.argument, shell_complete=_scenes_or_files)
dataset = click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
as_json = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
workers = click.option("--workers", type=int, help="CPUs to use.  [default: all that are allowed]")
part = click.option("--part", metavar="I/N", help="Build only shards I, I+N, I+2N, ..., with I from 0.")
overwrite = click.option("--overwrite", is_flag=True, help="Replace the dataset that the folder holds.")
scene_file = click.option("--scene", metavar="FILE.py[:NAME]", help="The scene's file, if it calls Python functions.")
shard_size = click.option("--shard-size", type=int, metavar="GROUPS", help="[default: by the bytes in a group]")
scene_options = click.option("--set", multiple=True, callback=_pairs, metavar="NAME=VALUE", help="A scene option.")
arms = click.option(
    "--do", multiple=True, callback=_or_none, metavar="ARM", help="An arm: TARGET=VALUE[@START[:STOP]]. Repeatable."
)
channels = partial(click.option, "--render", multiple=True, callback=_joined, metavar="CHANNELS")
resolution = click.option("--resolution", metavar="PIXELS", help="As in 128, or 256x192.  [default: 128]")

# No option has a default here, so that a recipe file's value stands unless a flag is given.
recipe = stack(
    scene("scene"),
    click.option("-o", "--output", metavar="DIR", type=click.Path(path_type=Path), help="The dataset's folder."),
    click.option("-n", "--groups", type=int, help="How many groups.  [default: 100]"),
    click.option("--seed", type=int, help="[default: 0]"),
    arms,
    click.option("--repeats", type=int, help="Interventional rollouts of each arm.  [default: 1]"),
    click.option("--resample", type=click.Choice(["future", "all"]), help="What repeats redraw.  [default: future]"),
    scene_options,
    click.option(
        "--where",
        multiple=True,
        callback=_all_of,
        metavar="EXPRESSION",
        help="Keep only groups whose observational rollout satisfies this. Repeatable.",
    ),
    click.option("--engine", type=click.Choice(["mujoco", "pybullet"]), help="[default: mujoco]"),
    shard_size,
    click.option("--contacts/--no-contacts", default=None, help="Store contact events.  [default: contacts]"),
    channels(help="Store pixels: any of rgb,depth,mask,flow.  [default: none]"),
    resolution,
    overwrite,
)


def show(result: Any, as_json: bool) -> None:
    click.echo(json.dumps(result.as_json(), indent=1) if as_json else result)


def _explaining_compilation() -> AbstractContextManager[object]:
    """A first run would otherwise leave the terminal silent for a long time."""
    from numba.core import event

    class Notice(event.Listener):  # type: ignore[misc]
        due = sys.stderr.isatty()

        def on_start(self, _: object) -> None:
            if self.due:
                self.due = False
                click.echo("Compiling the inner loops. This is done once, and kept on disk.", err=True)

        on_end = on_start

    listening: AbstractContextManager[object] = event.install_listener("numba:run_pass", Notice())
    return listening


def show_dataset(write: Callable[[], Any], as_json: bool) -> None:
    """Run a job that writes a dataset. Its summary is shown even if too many rollouts are invalid."""
    from butfor.jobs.generate import InvalidRollouts

    began = time.perf_counter()
    try:
        with _explaining_compilation():
            show(write(), as_json)
    except InvalidRollouts as error:
        show(error.summary, as_json)
        raise
    click.echo(f"done in {time.perf_counter() - began:.1f} s", err=True)
