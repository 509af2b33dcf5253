"""Reads a CSV table row by row, and says on which line anything is wrong."""

import csv
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from butfor.errors import InputError, suggest

KEY_COLUMNS = (("clip", "loss"), ("source", "target"), ("group_id",))
"""A header has the columns of one of these."""

_TITLE_LINES = 20
_WORDS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0, "never": float("inf")}
_BLANKS = ("", "na", "n/a", "#n/a", "null", "none", "-")


def plain(text: str) -> str:
    """A name as it is compared: without case, spaces or the typography that editors add."""
    text = unicodedata.normalize("NFKC", text).casefold().replace("\N{MINUS SIGN}", "-")
    return "".join(letter for letter in "".join(text.split()) if unicodedata.category(letter) != "Cf")


@dataclass(frozen=True)
class Row:
    table: "Table"
    line: int
    cells: dict[str, str]

    def problem(self, text: str) -> InputError:
        return InputError(f"{self.table.path}, line {self.line}: {text}")

    def number(self, column: str) -> float:
        """NaN for an empty cell."""
        text = self.cells[column]
        if not text.isascii():
            text = plain(text)
        point, other = (",", ".") if self.table.decimal_comma else (".", ",")
        if other in text:
            fix = "leave out --decimal-comma" if self.table.decimal_comma else "add --decimal-comma"
            raise self.problem(f"{column} is {text!r}; if {other!r} marks decimals, {fix}, and if not, remove it")
        try:
            return float(text.replace(point, "."))
        except ValueError:
            if text.lower() in (*_WORDS, *_BLANKS):
                return _WORDS.get(text.lower(), float("nan"))
            raise self.problem(f"{column} is {text[:80]!r}; write a plain number, such as 0.25") from None

    def whole(self, column: str) -> int:
        if not (match := re.fullmatch(r"(\d{1,18})([.,]0{1,2})?", self.cells[column])):
            raise self.problem(f"{column} is {self.cells[column][:80]!r}; write a whole number from 0 up, such as 12")
        return int(match[1])


class Table:
    """Cells are separated by commas, semicolons or tabs. Titles above the header and empty rows are passed over."""

    def __init__(self, path: Path, decimal_comma: bool = False) -> None:
        self.path, self.decimal_comma = path, decimal_comma
        self._delimiter, self._header_line, self._header = self._find_header()
        self.columns = tuple(name for name in self._header if name)
        """In their `plain` form. A column without a name, such as the index that pandas writes, is not among them."""
        if twice := [name for name in self.columns if self.columns.count(name) > 1]:
            raise InputError(f"{path} has two columns named {twice[0]!r}; remove one")

    def __iter__(self) -> Iterator[Row]:
        width = len(self._header)
        for line, cells in self._records(self._delimiter):
            if line > self._header_line and any(cells):
                row = Row(self, line, dict(zip(self._header, cells + [""] * width, strict=False)))
                if any(cells[width:]):
                    raise row.problem(
                        f"there are {len(cells)} cells under {width} columns; "
                        f"put quotes around a cell that holds {self._delimiter!r}"
                    )
                yield row

    def allow_only(self, columns: Sequence[str]) -> None:
        if unknown := [name for name in self.columns if name not in columns]:
            raise InputError(f"{self.path} has the unknown column {unknown[0]!r}; {suggest(unknown[0], columns)}")

    def _find_header(self) -> tuple[str, int, list[str]]:
        for delimiter in ",;\t":
            for line, cells in self._records(delimiter):
                names = ["group_id" if name == "groupid" else name for name in map(plain, cells)]
                if any(set(keys) <= set(names) for keys in KEY_COLUMNS):
                    while not names[-1]:
                        names.pop()
                    return delimiter, line, names
                if line > _TITLE_LINES:
                    break
        raise InputError(
            f"{self.path} has no header that names the columns 'group_id', or 'source' and 'target', or 'clip' and "
            "'loss'; add one, with commas between the names"
        )

    def _records(self, delimiter: str) -> Iterator[tuple[int, list[str]]]:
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
