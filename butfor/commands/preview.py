from pathlib import Path
from typing import Any

import click

from butfor.commands import options

LISTED_ARMS = 20


@click.command()
@options.scene("source", metavar="SCENE|DIR")
@click.option("-o", "--output", type=click.Path(path_type=Path), help="A .gif or .mp4 file.  [default: SCENE.gif]")
@click.option("--group", default=0, show_default=True, help="The group to show.")
@click.option("--arm", type=int, help="The arm to show, from 0.  [default: the first that moves something]")
@click.option("--resolution", metavar="PIXELS", default="320x240", show_default=True, help="Of each rollout.")
@click.option("--camera", metavar="NAME", help="[default: the scene's first]")
@options.arms
@options.scene_options
@options.seed
@options.resample(help="What the repeat redraws.  [default: future]")
@options.engine
def preview(**settings: Any) -> None:
    """Make a video of one group's observational, counterfactual and interventional rollouts, side by side.

    A scene is simulated on the spot, as `generate` would. A dataset needs no stored pixels.

    \b
    Example:
      butfor preview billiards --do 'ball1.present=False@0.5' -o twins.mp4
    """
    from butfor.visualization import previews

    made = previews.preview(**settings)
    click.echo(made.path)
    if len(made.arms) > 1:
        for index, text in enumerate(made.arms[:LISTED_ARMS]):
            marker = "*" if index == made.arm else " "
            click.echo(f"{marker} --arm {index}  {text}", err=True)
