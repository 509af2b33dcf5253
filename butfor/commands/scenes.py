import json
from typing import Any

import click

from butfor.commands import options


@click.command()
@options.scene("scene", required=False)
@options.as_json
def scenes(scene: str | None, as_json: bool) -> None:
    """List the built-in scenes, or show one's story, options, outcomes and default arms.

    \b
    Example:
      butfor scenes push
    """
    from butfor.scenes import find_scene, scene_names

    if not scene and not as_json:
        for name in scene_names():
            click.echo(f"{name:14}{find_scene(name).description.splitlines()[0]}")
        return
    described: list[dict[str, Any]] = [
        {
            "name": each.name,
            "description": each.description,
            "options": {**each.options, "duration": each.duration, "fps": each.fps, "substeps": each.substeps},
            "bodies": list(each.body_index),
            "outcomes": each.outcomes,
            "arms": each.default_arms,
        }
        for each in (find_scene(name)() for name in ([scene] if scene else scene_names()))
    ]
    if as_json:
        click.echo(json.dumps(described[0] if scene else described, indent=1))
        return
    (found,) = described
    click.echo(f"{found['description']}\n")
    found["options"] = [f"{name}={value}" for name, value in found["options"].items()]
    for key in ("options", "bodies", "outcomes", "arms"):
        click.echo(f"{key:10}" + ("\n" + " " * 10 if key == "arms" else ", ").join(found[key]))
