"""The names of a block's columns, among the lines above it."""

import re
from collections.abc import Collection, Sequence
from itertools import zip_longest

from mintorus.files.cells import is_value
from mintorus.files.layout import COMMENT_MARK, Kind, Lines, split

_LISTED = re.compile(r"(?:fields|columns|variables)\s*[:=]?\s+(.*)", re.IGNORECASE).match
_PADDING = re.compile(r"\s+(?=[ )\]])")  # As in "Abs(Phi  )[dBi   ]".
_BRACKETS = r"\([^)]*\)|\[[^\]]*\]"
_WORD_WITH_UNIT = re.compile(rf"(?:{_BRACKETS}|\S)+(?:\s+(?:{_BRACKETS}))?")
_UNIT = re.compile(
    rf"{_BRACKETS}|\S+/\S+|deg(?:rees?)?|°\w?|rad(?:ians?)?|units?|-|mag|eV|dB|[mhsd]"
)


def find_header(
    above: Sequence[Lines], separator: str, least: int, widths: Collection[int]
) -> list[str] | None:
    """At least `least` names. Where spaces part them, their count must be one of `widths`."""
    for line in above:
        listed = _LISTED(_unmarked(line.text))
        if listed and (names := _names(listed[1], separator, least, widths, exact=True)):
            return names
    nearest = [line for line in above if line.kind is not Kind.COMMENT][-2:] or above[-1:]
    rows = [
        _names(_unmarked(line.text), separator, least, widths, exact=line.kind is Kind.COMMENT)
        for line in nearest
    ]
    if not rows or (last := rows[-1]) is None or nearest[-1].text.startswith("@"):
        return None
    if nearest[-1].kind is not Kind.WORDS and any(map(is_value, last)):
        return None  # A setting, such as "HORIZONTAL 360".
    units = sum(bool(_UNIT.fullmatch(cell)) for cell in last)
    if rows[1:] and rows[0] and all(rows[0][1:least]) and 2 * units >= sum(map(bool, last)):
        pairs = zip_longest(rows[0], (unit.strip("()[]-") for unit in last), fillvalue="")
        return [f"{name} ({unit})" if unit else name for name, unit in pairs]
    return last


def _unmarked(line: str) -> str:
    return line[mark.end() :] if (mark := COMMENT_MARK.match(line)) else line


def _names(
    line: str, separator: str, least: int, widths: Collection[int], exact: bool
) -> list[str] | None:
    """The line as names. A header need not be parted as the rows are."""
    cells = split(line, separator)
    if separator != " " and not exact and len(cells) >= least and any(cells[least > 1 :]):
        return [cell.strip() for cell in cells]
    ways = [split(line, ","), re.split(r"\s{2,}|\t", line.strip()), _WORD_WITH_UNIT.findall(line)]
    for names in [*ways, cells] if separator.isspace() else [cells]:
        if len(names) in widths and all(names):
            return [_PADDING.sub("", name.strip(' "')) for name in names]
    return None
