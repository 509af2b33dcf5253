"""The `butfor` command. Each subcommand is the function of its name in the module of its name in `butfor.commands`."""

import atexit
import gc
import io
import os
import pkgutil
import signal
import sys
import threading
from importlib import import_module
from typing import NoReturn

import click

from butfor import commands
from butfor.errors import InputError, RunError

FAILED_RUN = 1
BAD_INPUT = 2
INTERRUPTED = 128 + signal.SIGINT
"""What a shell reports for a program that Ctrl-C has killed."""

ALLOCATIONS_BETWEEN_COLLECTIONS = 50_000

RESUMABLE = ("generate", "render", "trust", "whatif")
SHARED_MODULES = ("options", "printing")
"""The modules of `butfor.commands` that are no commands."""


class Commands(click.Group):
    """Turns butfor's errors and Ctrl-C into one message and an exit status."""

    def invoke(self, ctx: click.Context) -> object:
        # Invoking the subcommand takes these out of the context.
        arguments = list(ctx.args)
        try:
            return super().invoke(ctx)
        except InputError as error:
            _fail(ctx, str(error), BAD_INPUT)
        except RunError as error:
            _fail(ctx, str(error), FAILED_RUN)
        except BrokenPipeError:
            # Click ends quietly when the reader of a pipe, such as `head`, has gone.
            raise
        except OSError as error:
            _fail(ctx, f"{error}; when that is put right, run the same command again", FAILED_RUN)
        except KeyboardInterrupt:
            click.echo(f"\n{_interruption_message(ctx.invoked_subcommand, arguments)}", err=True)
            if _has_other_threads():
                # Python would wait for a thread that is compiling.
                os._exit(INTERRUPTED)
            ctx.exit(INTERRUPTED)


def _fail(context: click.Context, message: str, status: int) -> NoReturn:
    click.echo(f"Error: {message}", err=True)
    context.exit(status)


def _interruption_message(command: str | None, arguments: list[str]) -> str:
    if command not in RESUMABLE or "--dry-run" in arguments:
        return "Interrupted."
    # `render` keeps the old pixels until it has drawn all the new ones, so it needs the flag again.
    starts_afresh = "--overwrite" in arguments and command != "render"
    again = "again without --overwrite" if starts_afresh else "again"
    return f"Interrupted. Finished work is kept; run the same command {again} to resume."


def _has_other_threads() -> bool:
    return any(not thread.daemon and thread is not threading.current_thread() for thread in threading.enumerate())


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120})
@click.version_option(package_name="butfor")
def main() -> None:
    """Physics datasets with exact observational, interventional and counterfactual twins.

    \b
    Example:
      butfor generate push -n 1000 -o data/push
    """
    _shorten_start_and_exit()
    _escape_what_cannot_be_printed()


def _escape_what_cannot_be_printed() -> None:
    """A scene's names can be in any script, and a redirected output, on Windows above all, may not be UTF-8."""
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors == "strict":
        sys.stdout.reconfigure(errors="backslashreplace")


def _shorten_start_and_exit() -> None:
    """Loading Numba and SciPy makes many lasting objects, and starts BLAS threads that spin beside the workers."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(ALLOCATIONS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)


def _add_commands() -> None:
    for found in pkgutil.iter_modules(commands.__path__):
        if found.name not in SHARED_MODULES:
            module = import_module(f"{commands.__name__}.{found.name}")
            main.add_command(getattr(module, found.name))


_add_commands()
