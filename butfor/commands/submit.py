from typing import Any

import click

from butfor.commands import options
from butfor.commands.printing import show, show_dataset


@click.command()
@options.recipe
@click.option("--partition", help="[default: the cluster's]")
@click.option("--time", help="Each task's limit, in minutes or as [D-]H:MM:SS.  [default: SBATCH_TIMELIMIT, or 60]")
@click.option("--cpus", type=int, help="CPUs for each task.  [default: 1]")
@click.option("--memory", "--mem", metavar="SIZE", help="Memory for each task, as in 4G.  [default: the cluster's]")
@click.option("--tasks", type=int, default=256, show_default=True, help="The most tasks to share the shards between.")
@click.option("--slurm", multiple=True, metavar="NAME[=VALUE]", help="Another option of sbatch. Repeatable.")
@click.option("--wait", is_flag=True, help="Stay until the tasks end, and exit 1 if the dataset is not complete.")
@options.as_json
def submit(as_json: bool, wait: bool, slurm: tuple[str, ...], **settings: Any) -> None:
    """Generate a dataset on a Slurm cluster.

    Takes the recipe that generate takes. Tasks log to DIR/logs. They are requeued when they run out of time, and when
    they are preempted unless the cluster cancels such jobs. Submitting again queues only the shards that are missing.
    sbatch's own variables, such as SBATCH_ACCOUNT, apply where no option overrides them.

    \b
    Example:
      butfor submit tower -n 1000000 -o /shared/tower --partition cpu --cpus 4 --memory 4G --slurm account=lab
    """
    import butfor

    sbatch_options: dict[str, object] = {}
    for text in slurm:
        name, equals, value = text.partition("=")
        sbatch_options[name] = value if equals else True
    submission = butfor.submit(slurm=sbatch_options, **settings)
    if wait:
        click.echo(submission, err=True)
        show_dataset(submission.wait, as_json=as_json)
    else:
        show(submission, as_json=as_json)
