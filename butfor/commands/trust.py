from pathlib import Path

import click

from butfor.commands import options
from butfor.commands.printing import show


@click.command()
@options.dataset
@click.option("--label", "labels", multiple=True, help="chaos, engine or answerability. Repeatable.  [default: all]")
@options.scene_file
@options.workers
@options.as_json
def trust(folder: Path, labels: tuple[str, ...], scene: str | None, workers: int | None, as_json: bool) -> None:
    """Label how far each counterfactual can be trusted.

    \b
    Example:
      butfor trust data/billiards --label chaos --label answerability
    """
    from butfor.evaluation.trust.labelling import label_trust
    from butfor.evaluation.trust.store import VERDICTS

    result = label_trust(folder, labels or tuple(VERDICTS), scene=scene, workers=workers)
    show(result, as_json=as_json)
