"""The `butfor` command. Each module of `butfor.commands` but `options` is one subcommand, a function of its name."""

import os
import pkgutil
import threading
from importlib import import_module
from typing import Any

import click

from butfor import commands
from butfor.errors import InputError, RunError

RESUMABLE = ("generate", "render", "trust", "whatif")


class Commands(click.Group):
    """Turns butfor's errors into one message and an exit status: 2 for bad input, 1 for a failed run."""

    def invoke(self, ctx: click.Context) -> Any:
        again = "again without --overwrite" if "--overwrite" in ctx.args else "again"
        writes = "--dry-run" not in ctx.args
        try:
            return super().invoke(ctx)
        except (InputError, RunError) as error:
            click.echo(f"Error: {error}", err=True)
            ctx.exit(2 if isinstance(error, InputError) else 1)
        except BrokenPipeError:
            raise
        except OSError as error:
            click.echo(f"Error: {error}; when that is put right, run the same command again", err=True)
            ctx.exit(1)
        except KeyboardInterrupt:
            kept = f" Finished work is kept; run the same command {again} to resume."
            click.echo(f"\nInterrupted.{kept if writes and ctx.invoked_subcommand in RESUMABLE else ''}", err=True)
            # Python would wait for a thread that is compiling.
            if sum(not thread.daemon for thread in threading.enumerate()) > 1:
                os._exit(130)
            ctx.exit(130)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120})
@click.version_option(package_name="butfor")
def main() -> None:
    """Physics datasets with exact observational, interventional and counterfactual twins.

    \b
    Example:
      butfor generate push -n 1000 -o data/push
    """


for _module in pkgutil.iter_modules(commands.__path__):
    if _module.name != "options":
        main.add_command(getattr(import_module(f"{commands.__name__}.{_module.name}"), _module.name))
