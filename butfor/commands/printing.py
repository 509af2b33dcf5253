"""Prints a command's result, as text or as JSON."""

import json
import sys
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Protocol

import click


class Printable(Protocol):
    """A result whose `str` is for people, and whose `as_json` is for programs."""

    def as_json(self) -> object: ...


def show_json(data: object) -> None:
    click.echo(json.dumps(data, indent=1))


def show(result: Printable, *, as_json: bool) -> None:
    if as_json:
        show_json(result.as_json())
    else:
        click.echo(result)


def show_dataset(write: Callable[[], Printable], *, as_json: bool) -> None:
    """Run a job that writes a dataset, and print its summary, even if too many rollouts are invalid."""
    from butfor.jobs.generate import InvalidRollouts

    began = time.perf_counter()
    try:
        with _explaining_compilation():
            show(write(), as_json=as_json)
    except InvalidRollouts as error:
        show(error.summary, as_json=as_json)
        raise
    click.echo(f"done in {time.perf_counter() - began:.1f} s", err=True)


def _explaining_compilation() -> AbstractContextManager[object]:
    """Tell a terminal, once, when Numba starts to compile. A first run would otherwise be silent for a long time."""
    from numba.core import event

    class CompilationNotice(event.Listener):  # type: ignore[misc]
        due = sys.stderr.isatty()

        def on_start(self, _: object) -> None:
            if self.due:
                self.due = False
                click.echo("Compiling the inner loops. This is done once, and kept on disk.", err=True)

        def on_end(self, _: object) -> None:
            pass

    listening: AbstractContextManager[object] = event.install_listener("numba:run_pass", CompilationNotice())
    return listening
