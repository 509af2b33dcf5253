"""Makes docs/gallery.md, its pictures and the README's animation. Run: make gallery"""

from pathlib import Path

import butfor
from butfor.datasets.pixels.video import write_video
from butfor.visualization.previews import twins_of

DOCS = Path(__file__).parent
MOST_BYTES = 5_000_000
PANEL_SIZE = (288, 216)

FRONT_PAGE = {"source": "billiards", "group": 1, "arm": 3}
EXAMPLES = {
    "braking": {"group": 1, "arm": 1},
    "collision": {"group": 0, "arm": 1},
    "push": {"group": 0, "arm": 3},
    "tower": {"group": 3, "arm": 1},
}
"""The group and arm that show a scene best, where those are not the defaults of `butfor preview`."""

INTRODUCTION = """# Gallery

Each built-in scene, in one group and under one of its default arms. The pink outline marks the body that the arm acts
on, and the pink bar the time in which it acts. `make gallery` makes this page, and each command makes such a video:
see [Previews and reports](previews.md).
"""


def make_entry(name, path):
    """Write a scene's animation, at half its frame rate to keep it small. Returns its section of the page."""
    example = EXAMPLES.get(name, {})
    group = example.get("group", 0)
    twins = twins_of(name, group)
    arm = example.get("arm", twins.default_arm())
    video, fps = twins.video(arm, PANEL_SIZE)
    write_video(path, video[::2], fps / 2)
    first_paragraph, _, _ = twins.experiment.scene.description.partition("\n\n")
    return (
        f"## {name}\n\n{first_paragraph}\n\n![{name}: three rollouts side by side](images/gallery/{name}.gif)\n\n"
        f"`butfor preview {name} --group {group} --arm {arm}`\n"
    )


def main():
    images = DOCS / "images"
    written = [butfor.preview(output=images / "twins.gif", **FRONT_PAGE).path]
    sections = [INTRODUCTION]
    for name in butfor.scene_names():
        path = images / "gallery" / f"{name}.gif"
        sections.append(make_entry(name, path))
        written.append(path)
    for path in set((images / "gallery").glob("*.gif")) - set(written):
        path.unlink()
    (DOCS / "gallery.md").write_text("\n".join(sections), encoding="utf-8")
    size = sum(path.stat().st_size for path in written)
    print(f"{len(written)} pictures, {size / 1e6:.1f} MB")
    if size > MOST_BYTES:
        raise SystemExit(f"that is over {MOST_BYTES / 1e6:g} MB; make them smaller before committing them")


if __name__ == "__main__":
    main()
