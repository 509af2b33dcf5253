from typing import TYPE_CHECKING, Any

import click

from butfor.commands import options
from butfor.commands.printing import show_json

if TYPE_CHECKING:
    from butfor.model.scene import Scene

NAME_WIDTH = 14
LABEL_WIDTH = 10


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

    if scene and as_json:
        show_json(_facts(find_scene(scene)()))
    elif scene:
        _show_story(find_scene(scene)())
    elif as_json:
        show_json([_facts(find_scene(name)()) for name in scene_names()])
    else:
        for name in scene_names():
            headline = find_scene(name).description.splitlines()[0]
            click.echo(f"{name:{NAME_WIDTH}}{headline}")


def _facts(scene: "Scene") -> dict[str, Any]:
    return {
        "name": scene.name,
        "description": scene.description,
        "options": {**scene.options, "duration": scene.duration, "fps": scene.fps, "substeps": scene.substeps},
        "bodies": list(scene.body_index),
        "outcomes": scene.outcomes,
        "arms": scene.default_arms,
    }


def _show_story(scene: "Scene") -> None:
    facts = _facts(scene)
    next_line = "\n" + " " * LABEL_WIDTH
    rows = {
        "options": ", ".join(f"{name}={value}" for name, value in facts["options"].items()),
        "bodies": ", ".join(facts["bodies"]),
        "outcomes": ", ".join(facts["outcomes"]),
        "arms": next_line.join(facts["arms"]),
    }
    click.echo(f"{scene.description}\n")
    for label, text in rows.items():
        click.echo(f"{label:{LABEL_WIDTH}}{text}")
