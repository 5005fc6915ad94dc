"""What one cell of a table says: a number, a time, nothing, or text."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from math import nan

MISSING = frozenset(
    {"", "-", "--", "?", ".", "na", "n/a", "#n/a", "nan", "-nan", "nat", "null", "none"}
)

# Wider than what can be read: a row that holds 1.2.3 is data with a fault, not a title to skip.
_NUMBER = r"[-+\u2212]?[.,]?\d[\d.,\u00a0\u202f]*(?:[eEdD][-+\u2212]?\d+)?"
_CLOCK = r"\d\d?:\d\d[\d:.,]*(?: ?[AaPp][Mm])?"
_DATE = r"(?:\d{1,4}[-/.]\d\d?[-/.]|\d\d?[- ][A-Za-z]{3,9}[- ]|[A-Za-z]{3,9} \d\d?,? )\d{1,4}"
_TIME = rf"{_DATE}(?:[T ]{_CLOCK} ?(?:Z|UTC|[-+][\d:]+)?)?|{_CLOCK}"

is_time = re.compile(rf"\s*(?:{_TIME})\s*").fullmatch
is_clock = re.compile(rf"\s*{_CLOCK}\s*").fullmatch
is_value = re.compile(rf"\s*(?:{_NUMBER}|{_TIME})\s*").fullmatch

_PLAIN = str.maketrans({"\u2212": "-", "d": "e", "D": "e", "\u00a0": None, "\u202f": None})
_EITHER_WAY = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}").fullmatch
_DECIMAL = re.compile(r"[-+]?(?:\d*|[1-9]\d{0,2}(?:[.,]\d{3})+)([.,])\d+(?:[eE][-+]?\d+)?")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d*)?")


class AmbiguousNumberError(ValueError):
    """A cell such as 1,234 is one number with a decimal mark, and another with thousands."""


def is_missing(cell: str) -> bool:
    return cell.strip().lower() in MISSING


@dataclass(frozen=True)
class Notation:
    """How a table writes its numbers."""

    decimal: str | None = "."
    """The decimal mark, or None where the table uses both."""

    stated: bool = False
    """Whether the user named the mark, so that the other one can only group thousands."""

    @classmethod
    def of(cls, cells: Iterable[str], usual: str = ".") -> "Notation":
        """The notation that the unambiguous cells show, else the usual one."""
        plain = (cell.strip().translate(_PLAIN) for cell in cells)
        matches = (_DECIMAL.fullmatch(text) for text in plain if not _EITHER_WAY(text))
        marks = {match[1] for match in matches if match and match[0].count(match[1]) == 1}
        return cls(None) if len(marks) > 1 else cls(marks.pop() if marks else usual)

    def number(self, cell: str) -> float:
        """The cell's value, or NaN if it is missing. Raises ValueError if it is no number."""
        if is_missing(cell):
            return nan
        text = cell.strip().translate(_PLAIN)
        if _EITHER_WAY(text):
            if text[-4] == self.decimal:
                return float(text.replace(",", "."))
            if not self.stated:
                raise AmbiguousNumberError(cell)
        if grouped := _THOUSANDS.fullmatch(text):
            text = text.replace(grouped[1], "")
        return float(text.replace(",", "."))
