"""How an engine refuses to run on a library whose internals are not what it expects."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from importlib import metadata

from butfor.errors import RunError


@dataclass(frozen=True)
class Library:
    """A physics library whose C structs or functions an engine uses directly.

    Attributes:
        title: Its name in messages, such as "MuJoCo".
        distribution: Its name for pip.
        known_to_work: A version that passes butfor's tests.
    """

    title: str
    distribution: str
    known_to_work: str

    def refusal(self, problem: str) -> RunError:
        """An error that gives the problem, the installed version, and the one to install."""
        try:
            installed = f"{self.title} {metadata.version(self.distribution)}"
        except metadata.PackageNotFoundError:
            installed = f"{self.title}, of unknown version,"
        return RunError(
            f"the installed {installed} does not work with butfor: {problem}. Version {self.known_to_work} is known "
            f"to work; run: pip install --force-reinstall '{self.distribution}=={self.known_to_work}'"
        )

    @contextlib.contextmanager
    def looking_up(self, what: str) -> Iterator[None]:
        """Turn a failure to find something in the library, such as "the symbol 'mj_step'", into a refusal."""
        try:
            yield
        except (AttributeError, ImportError, LookupError, OSError, ValueError) as error:
            raise self.refusal(f"{what} is missing or has changed ({type(error).__name__}: {error})") from error
