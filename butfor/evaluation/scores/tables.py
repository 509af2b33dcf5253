"""Reads a CSV table row by row, and says on which line anything is wrong."""

import csv
import math
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from butfor.errors import InputError, suggest

KEY_COLUMNS = (("clip", "loss"), ("source", "target"), ("group_id",))
"""The header is the first row that has all the columns of one of these."""

_DELIMITERS = ",;\t"
_MOST_TITLE_LINES = 20
_MOST_QUOTED = 80
"""How many characters of a bad cell a message shows."""

_WORDS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0, "never": math.inf}
_BLANKS = ("", "na", "n/a", "#n/a", "null", "none", "-")

_WHOLE_NUMBER = re.compile(r"(?P<digits>\d{1,18})([.,]0{1,2})?")
"""Eighteen digits fit in 64 bits. A spreadsheet may add ".0" or ".00", but ".000" could mark thousands."""

_INVISIBLE = "Cf"
"""The Unicode category of byte-order marks, zero-width spaces and the like."""


def normalised(text: str) -> str:
    """A name as it is compared: without case, spaces or the typography that editors add."""
    text = unicodedata.normalize("NFKC", text).casefold().replace("\N{MINUS SIGN}", "-")
    unspaced = "".join(text.split())
    return "".join(letter for letter in unspaced if unicodedata.category(letter) != _INVISIBLE)


@dataclass(frozen=True)
class CsvRow:
    """The cells of one line of a table, by column."""

    table: "CsvTable"
    line: int
    cells: dict[str, str]

    def error(self, text: str) -> InputError:
        """An error to raise, which names the file and this line."""
        return InputError(f"{self.table.path}, line {self.line}: {text}")

    def number(self, column: str) -> float:
        """A cell as a number. Yes and no are 1 and 0, "never" is infinite, and a blank is NaN."""
        text = self.cells[column]
        if not text.isascii():
            text = normalised(text)
        wrong_mark = "." if self.table.decimal_comma else ","
        if wrong_mark in text:
            fix = "leave out --decimal-comma" if self.table.decimal_comma else "add --decimal-comma"
            raise self.error(f"{column} is {text!r}; if {wrong_mark!r} marks decimals, {fix}, and if not, remove it")
        try:
            return float(text.replace(",", "."))
        except ValueError:
            word = text.lower()
            if word in _WORDS:
                return _WORDS[word]
            if word in _BLANKS:
                return math.nan
            raise self.error(f"{column} is {text[:_MOST_QUOTED]!r}; write a plain number, such as 0.25") from None

    def whole_number(self, column: str) -> int:
        text = self.cells[column]
        match = _WHOLE_NUMBER.fullmatch(text)
        if not match:
            raise self.error(f"{column} is {text[:_MOST_QUOTED]!r}; write a whole number from 0 up, such as 12")
        return int(match["digits"])


class _Header(NamedTuple):
    delimiter: str
    line: int
    names: list[str]


class CsvTable:
    """A file whose cells are separated by commas, semicolons or tabs. Titles and empty rows are passed over.

    `columns` has the `normalised` names. A column without a name, such as the index that pandas writes, is left out.
    """

    def __init__(self, path: Path, *, decimal_comma: bool = False) -> None:
        self.path = path
        self.decimal_comma = decimal_comma
        self._header = self._find_header()
        self.columns = tuple(name for name in self._header.names if name)
        for name in self.columns:
            if self.columns.count(name) > 1:
                raise InputError(f"{path} has two columns named {name!r}; remove one")

    def __iter__(self) -> Iterator[CsvRow]:
        delimiter, header_line, names = self._header
        width = len(names)
        padding = [""] * width
        for line, cells in self._records(delimiter):
            if line <= header_line or not any(cells):
                continue
            row = CsvRow(self, line, dict(zip(names, cells + padding, strict=False)))
            if any(cells[width:]):
                raise row.error(
                    f"there are {len(cells)} cells under {width} columns; "
                    f"put quotes around a cell that holds {delimiter!r}"
                )
            yield row

    def allow_only(self, columns: Sequence[str]) -> None:
        for name in self.columns:
            if name not in columns:
                raise InputError(f"{self.path} has the unknown column {name!r}; {suggest(name, columns)}")

    def require_columns(self, task: str, *columns: str) -> None:
        for name in columns:
            if name not in self.columns:
                raise InputError(f"{self.path} has no column {name!r}, which the task {task} needs")

    def _find_header(self) -> _Header:
        for delimiter in _DELIMITERS:
            for line, cells in self._records(delimiter):
                names = ["group_id" if name == "groupid" else name for name in map(normalised, cells)]
                if any(set(keys) <= set(names) for keys in KEY_COLUMNS):
                    while not names[-1]:
                        names.pop()
                    return _Header(delimiter, line, names)
                if line > _MOST_TITLE_LINES:
                    break
        raise InputError(
            f"{self.path} has no header that names the columns 'group_id', or 'source' and 'target', or 'clip' and "
            "'loss'; add one, with commas between the names"
        )

    def _records(self, delimiter: str) -> Iterator[tuple[int, list[str]]]:
        """Each record's line number and cells."""
        try:
            with self.path.open(encoding="utf-8-sig", newline="") as file:
                reader = csv.reader(file, delimiter=delimiter, skipinitialspace=True)
                for cells in reader:
                    yield reader.line_num, [cell.strip() for cell in cells]
        except OSError as error:
            raise InputError(f"cannot read {self.path}: {error.strerror}") from None
        except UnicodeError:
            raise InputError(f"{self.path} is not UTF-8 text; save it as 'CSV UTF-8'") from None
        except csv.Error as error:
            raise InputError(f"{self.path} is not a CSV table ({error}); check its quotes") from None
