"""Makes docs/gallery.md, its pictures and the README's animation. Run: make gallery"""

from pathlib import Path

import butfor
from butfor.datasets.pixels.video import write_video
from butfor.visualization.previews import twins_of

DOCS = Path(__file__).parent
MOST_BYTES = 5_000_000

FRONT_PAGE = {"source": "billiards", "group": 1, "arm": 3}
EXAMPLES = {"braking": (1, 1), "collision": (0, 1), "push": (0, 3), "tower": (3, 1)}
"""The group and arm that show a scene best, where those are not the defaults of `butfor preview`."""

INTRODUCTION = """# Gallery

Each built-in scene, in one group and under one of its default arms. The pink outline marks the body that the arm acts
on, and the pink bar the time in which it acts. `make gallery` makes this page, and each command makes such a video:
see [Previews and reports](previews.md).
"""


def main():
    images = DOCS / "images"
    written = [butfor.preview(output=images / "twins.gif", **FRONT_PAGE).path]
    sections = [INTRODUCTION]
    for name in butfor.scene_names():
        group, arm = EXAMPLES.get(name, (0, None))
        twins = twins_of(name, group)
        arm = twins.telling_arm() if arm is None else arm
        video, fps = twins.video(arm, (288, 216))
        written.append(images / "gallery" / f"{name}.gif")
        write_video(written[-1], video[::2], fps / 2)
        story = twins.experiment.scene.description.split("\n\n")[0]
        sections.append(
            f"## {name}\n\n{story}\n\n![{name}: three rollouts side by side](images/gallery/{name}.gif)\n\n"
            f"`butfor preview {name} --group {group} --arm {arm}`\n"
        )
    for path in set((images / "gallery").glob("*.gif")) - set(written):
        path.unlink()
    (DOCS / "gallery.md").write_text("\n".join(sections), encoding="utf-8")
    size = sum(path.stat().st_size for path in written)
    print(f"{len(written)} pictures, {size / 1e6:.1f} MB")
    if size > MOST_BYTES:
        raise SystemExit(f"that is over {MOST_BYTES / 1e6:g} MB; make them smaller before committing them")


if __name__ == "__main__":
    main()
