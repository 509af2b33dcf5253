from pathlib import Path

import click

from butfor.commands import options


@click.command()
@options.scene("source", metavar="SCENE|DIR")
@options.scene_options
@click.option("--format", "form", type=click.Choice(["text", "mermaid", "dot", "json"]), default="text")
@click.option("--all", "everything", is_flag=True, help="Include constant properties, which can be targets too.")
@options.as_json
def graph(source: str, set: dict[str, str] | None, form: str, everything: bool, as_json: bool) -> None:
    """Print the causal graph of a scene or a dataset.

    \b
    Example:
      butfor graph push --set confounding=0 --format mermaid
    """
    from butfor.datasets.storage.folder import MANIFEST
    from butfor.datasets.storage.manifest import read_manifest
    from butfor.jobs.planning.request import make_request
    from butfor.model.graph.causal_graph import graph_of
    from butfor.model.graph.text import FORMATS
    from butfor.model.visibility import with_withheld_marked

    folder = Path(source)
    if (folder / MANIFEST).exists() and not set:
        experiment = read_manifest(folder).read_experiment(folder)
    else:
        experiment = make_request(source, {"set": set, "do": ()}).experiment
    shown = with_withheld_marked(graph_of(experiment.scene), experiment)
    if not everything:
        shown = shown.without_constant_properties()
    write = FORMATS["json" if as_json else form]
    click.echo(write(shown))
