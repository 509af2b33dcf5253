from pathlib import Path
from typing import Any

import click

from butfor.commands import options


@click.command()
@options.scene("source", metavar="SCENE|DIR")
@click.option("-o", "--output", type=click.Path(path_type=Path), help="A .gif or .mp4 file.  [default: SCENE.gif]")
@click.option("--group", default=0, show_default=True, help="The group to show.")
@click.option("--arm", type=int, help="The arm to show, from 0.  [default: the first that moves something]")
@click.option("--resolution", metavar="PIXELS", default="320x240", show_default=True, help="Of each rollout.")
@click.option("--camera", metavar="NAME", help="[default: the scene's first]")
@options.arms
@options.scene_options
@click.option("--seed", type=int, help="[default: 0]")
@click.option("--resample", type=click.Choice(["future", "all"]), help="What the repeat redraws.  [default: future]")
@click.option("--engine", type=click.Choice(["mujoco", "pybullet"]), help="[default: mujoco]")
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
    for index, text in enumerate(made.arms[:20] if len(made.arms) > 1 else ()):
        click.echo(f"{'*' if index == made.arm else ' '} --arm {index}  {text}", err=True)
