import json
from pathlib import Path

import click

from butfor.commands import options


@click.command()
@options.dataset
@click.option("--label", "labels", multiple=True, help="chaos, engine or answerability. Repeatable.  [default: all]")
@click.option("--scene", metavar="FILE.py:FUNCTION", help="The scene again, if it calls a Python function.")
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
    click.echo(json.dumps(result.shares(), indent=1) if as_json else result)
