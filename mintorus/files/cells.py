"""What one cell of a table says: a number, a time, nothing, or text."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from math import nan

# Wider than what can be read: a row that holds 1.2.3 is data with a fault, not a title to skip.
_NUMBER = r"[-+\u2212]?[.,]?\d[\d.,'\u00a0\u202f]*(?:[eEdD][-+\u2212]?\d+)?°?"
_LIMIT = rf"[<>≤≥]=? ?{_NUMBER}"
_FORMULA = r"=[A-Z]{1,3}\d+"  # What stands for a workbook's formula that has no saved value.
_NOTE = r"\s+#.*"
SHEET_ERROR = r"#(?:N/A|NULL!|DIV/0!|VALUE!|REF!|NUM!|NAME\?|SPILL!|CALC!)"
CLOCK = r"\d+:\d\d[\d:.,]*(?:\s?[AaPp][Mm])?"
ZONE = r"Z|UTC|GMT|(?:UTC|GMT)?[-+]\d\d?:?(?:\d\d)?"
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[A-Za-z]*\.?"
DATE = (
    rf"\d{{1,4}}[-/.]\d\d?[-/.]\d{{1,4}}|\d{{4}}-\d\d|\d{{1,4}}[-/ ]?{_MONTH}[-/ ]?\d{{1,4}}"
    rf"|{_MONTH}[- ](?:\d\d?,?[- ])?\d{{4}}"
)
_TIME = rf"(?:{DATE})(?:[T ,]+{CLOCK} ?(?:{ZONE})?)?|{CLOCK} ?(?:{ZONE})?"

is_time = re.compile(rf"\s*(?:{_TIME})\s*").fullmatch
is_date = re.compile(rf"\s*(?:{DATE}|\d{{8}})\s*").fullmatch
is_clock = re.compile(rf"\s*{CLOCK} ?(?:{ZONE})?\s*").fullmatch
is_formula = re.compile(_FORMULA).fullmatch
is_value = re.compile(rf"\s*(?:{_NUMBER}|{_TIME}|{_LIMIT}|{_FORMULA})(?:{_NOTE})?\s*").fullmatch
is_missing = re.compile(
    rf"\s*(?:|--?|[?.\u2013\u2014]|n/?a|-?nan|nat|null|none|[-+]?inf(?:inity)?|{SHEET_ERROR}"
    rf"|{_LIMIT})\s*",
    re.IGNORECASE,
).fullmatch
USUAL_GAPS = ("", "nan", "NaN", "NA", "N/A", "n/a", "#N/A", "null", "NULL", "None")

_IS_SIMPLE = {mark: re.compile(rf"-?[0-9]+(?:[{mark}][0-9]+)?").fullmatch for mark in ".,"}
_PADDING = re.compile(rf"{_NOTE}|°$|(?<=\d)['\s](?=\d{{3}}(?!\d))")
_FULL_WIDTH = {0xFEE0 + ord(plain): plain for plain in "+-.,"}  # float reads such digits itself.
_PLAIN = str.maketrans({"\u2212": "-", "d": "e", "D": "e"}) | _FULL_WIDTH
_DECIMAL = re.compile(r"[-+]?(?:\d*|[1-9]\d{0,2}(?:[.,]\d{3})+)([.,])\d+(?:[eE][-+]?\d+)?")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d*)?")
reads_two_ways = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}").fullmatch


class AmbiguousNumberError(ValueError):
    """A cell such as 1,234 is one number with a decimal mark, and another with thousands."""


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
        plain = map(_plain, cells)
        matches = (_DECIMAL.fullmatch(text) for text in plain if not reads_two_ways(text))
        marks = {match[1] for match in matches if match and match[0].count(match[1]) == 1}
        return cls(None) if len(marks) > 1 else cls(marks.pop() if marks else usual)

    def number(self, cell: str) -> float:
        """The cell's value, or NaN if it is missing. Raises ValueError if it is no number."""
        if self.decimal and _IS_SIMPLE[self.decimal](cell):  # as most are, beside one that is not
            return float(cell.replace(",", "."))
        if is_missing(cell):
            return nan
        if reads_two_ways(text := _plain(cell)):
            if text[-4] == self.decimal:
                return float(text.replace(",", "."))
            if not self.stated:
                raise AmbiguousNumberError(cell)
        if grouped := _THOUSANDS.fullmatch(text):
            text = text.replace(grouped[1], "")
        return float(text.replace(",", "."))


def _plain(cell: str) -> str:
    return _PADDING.sub("", cell.strip()).translate(_PLAIN)
