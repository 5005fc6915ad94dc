"""Finding the blocks of numbers in a text, under any preamble.

A row is data if it has values where most rows have them, and rows of words part the blocks. Only
the lines at a block's edges are looked at one by one: a regular expression steps over the rest.
"""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import Any, NamedTuple

from mintorus.files.cells import DATE, SHEET_ERROR, is_missing, is_value
from mintorus.runtime.limits import require_within

SEPARATORS = "\t;|, "  # The first wins a tie. A space stands for any run of spaces and tabs.
MAX_COLUMNS = 10_000
SAMPLE_SIZE = 500  # Lines that decide a file's separator, value columns and decimal mark.
SAMPLE_CHARACTERS, FEWEST_LINES = 100_000, 25  # Of long lines, fewer will do.
DOUBLE_SPACED = 0.49  # If this share of the lines is empty, one empty line parts nothing.
MOST_TOTALS = 3  # More rows than this at a table's end are data, whatever their label.
COMMENT_MARK = re.compile(rf"(?!{SHEET_ERROR})[ \t]*(?:[#%!@]|//)[#%!/ \t]*")

_TOTAL = r"[\" ]*(?i:totals?|sum)\b"
_CLOCK_SUFFIX = r"(?i:[AP]M|UTC|GMT|[-+]\d\d:\d\d)\b"
_SPACE_IN_TIME = re.compile(rf"(:\d\d(?:\.\d+)?) (?={_CLOCK_SUFFIX})")
_TIME = re.compile(rf"(?:{DATE})(?:(?:,? |T)\d\d?:\d\d[\d:.]*(?: ?{_CLOCK_SUFFIX}|Z)?)?")
_LINE: Any = re.compile(r".*").match
_has_word = re.compile(r"[^\W\d]{2}").search
_starts_as_number = re.compile(r"[-+.]?\d").match
_is_total = re.compile(_TOTAL).match
_is_blank = re.compile(r"[-\s;,|\"]*|(?=.*?(?:---|===|:--|--:))[-=+|:;,\s]*+").fullmatch
_is_dressed_number = re.compile(r"\W*\d[\d.,' ]*\W*").fullmatch  # Such as (3.5).
_has_digit = re.compile(r"\d").search

# DOUBTFUL lines, such as "VERTICAL 360", are titles or faulty rows according to their place.
Kind = Enum("Kind", "BLANK COMMENT WORDS DOUBTFUL FAULTY DATA")


class Lines(NamedTuple):
    """One line, or a run of data lines."""

    numbers: range
    text: str
    kind: Kind


@dataclass
class Block:
    """One table: the lines above it, its rows, and the lines that a user might miss from it."""

    above: list[Lines]
    rows: list[Lines]
    left_out: list[Lines] = field(default_factory=list)


def split(line: str, separator: str) -> list[str]:
    line = line.replace("\t", " ").strip() if separator == " " else line
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])


def sample(text: str) -> list[str]:
    """Lines from all over a text. The end is taken closely, in case the preamble is long."""
    step, line_start = max(1, len(text) // SAMPLE_SIZE), re.compile(r"^.", re.MULTILINE).search
    places = {*range(0, len(text), step), *range(max(0, len(text) - 2000), len(text), 20)}
    starts = {found.start() for at in places if (found := line_start(text, at, at + step + 20))}
    lines = [_LINE(text, start)[0] for start in sorted(starts)]
    return lines[:: 1 + min(sum(map(len, lines)) // SAMPLE_CHARACTERS, len(lines) // FEWEST_LINES)]


def find_separator(lines: Sequence[str]) -> str:
    """The separator that cuts out the most values, through the fewest, and most evenly."""
    lines = [line for line in lines if not COMMENT_MARK.match(line)] or lines
    lines = [_TIME.sub("1", line[:10_000]) for line in lines]
    tabbed = [line.split("\t") for line in lines if "\t" in line.strip()]
    if 2 * len(tabbed) > len(lines):  # Then the numbers in titles and remarks have no say.
        lines = ["\t".join("a" if _has_word(cell) else cell for cell in row) for row in tabbed]

    def score(separator: str) -> tuple[int, int]:
        rows = [split(line, separator) for line in lines]
        scores = [sum(2 if is_value(c) else -bool(_starts_as_number(c)) for c in r) for r in rows]
        lengths = {len(row) for row, points in zip(rows, scores, strict=True) if points > 0}
        return sum(max(0, points) for points in scores), -len(lengths)

    used = [each for each in SEPARATORS if each == " " or any(each in line for line in lines)]
    return max(used, key=score)


def value_columns(rows: Sequence[Sequence[str]]) -> tuple[int, ...]:
    """The columns in which most of the rows have values."""
    patterns = Counter(tuple(j for j, cell in enumerate(row) if is_value(cell)) for row in rows)
    return max(patterns, key=lambda pattern: patterns[pattern] * len(pattern) ** 2, default=())


class Layout:
    """How a text is laid out. With `hash_labels`, a row may start with a label such as #12."""

    def __init__(self, text: str, separator: str | None = None, hash_labels: bool = False) -> None:
        lines = sample(text)
        self.separator, self.hash_labels = separator or find_separator(lines), hash_labels
        self.text = _SPACE_IN_TIME.sub(r"\1", text) if self.separator == " " else text
        lines = sample(self.text) if len(self.text) < len(text) else lines
        spoken = [line for line in lines if hash_labels or not COMMENT_MARK.match(line)]
        widest = max(
            (len(line.split(self.separator.strip() or None)) for line in spoken), default=0
        )
        require_within(widest, MAX_COLUMNS, "columns", "Save one row per sample.")
        self.columns = value_columns([self.split(line) for line in spoken])

    def split(self, line: str) -> list[str]:
        return split(line, self.separator)

    def blocks(self) -> list[Block]:
        blocks: list[Block] = []
        for gap, run in self._runs() if self.columns else ():
            parted = not blocks or bool(run and gap and self._restarts(blocks[-1], gap, run))
            lines = [line for line in gap if line.kind is not Kind.BLANK]
            titles = self._titles(gap, run, parted) if lines else []
            # Faulty rows go to the block that they touch, where they will be named.
            said = [line for line in lines if line.kind is not Kind.COMMENT]
            before = said[: said.index(titles[0]) if titles else None] if blocks else []
            after = said[said.index(titles[-1]) + 1 if titles else len(before) :]
            rest = sorted({*lines} - {*before, *after}, key=lambda line: line.numbers[0])
            if blocks:
                blocks[-1].rows += before
            if run and (titles or parted):
                blocks.append(Block(rest, after))
            if blocks:
                blocks[-1].rows += [run] if run else []
                blocks[-1].left_out += filter(self._holds_values, rest)
                blocks[-1].left_out += [] if run else titles[:1] + after
        return blocks

    def _runs(self) -> Iterator[tuple[list[Lines], Lines | None]]:
        """Each run of data lines, after the other lines above it; at last, those below them all."""
        text = self.text
        spacing = (
            2 if text.count("\n\n", 0, 10**6) > DOUBLE_SPACED * text.count("\n", 0, 10**6) else 1
        )
        unusual = self._unusual_line(spacing)
        start, number = 0, 1
        gap: list[Lines] = []
        while start < len(text):
            end = text.index("\n", start)
            if (kind := self.kind(text[start:end])) is Kind.DATA:
                end = found.start() if (found := unusual.search(text, end)) else end
            following = number + text.count("\n", start, end + 1)
            body = text[start:end].replace("\n\n", "\n") if spacing == 2 else text[start:end]
            lines = Lines(range(number, following, spacing), body, kind)
            if kind is Kind.DATA:
                yield gap, lines
                gap = []
            else:
                gap.append(lines)
            start, number = end + 1, following
        yield gap, None

    def _unusual_line(self, spacing: int) -> re.Pattern[str]:
        """Finds the next line that is not plainly data, by its first value and what follows it."""
        first, mark = self.columns[0], re.escape(self.separator)
        if self.separator == " ":
            cell, end = r'(?:"[^"\n]*"|\S++)[ \t]++', r"[ \t]++[-+.\d]|[ \t]*+\n"
            end = end if first + 1 in self.columns else r"\s"
        else:
            cell, end = rf'(?:"[^"\n]*"|[^{mark}\n]*+){mark} *+', rf"[{mark}\n]"
        number = "-+.,:/0-9eETZ ".replace(self.separator, "")
        labels = rf"(?![#%!@/]|{_TOTAL})(?:{cell}){{{first}}}" if first else ""
        plain = rf' *+{labels}"?[-+]?\.?[0-9][{number}]*+"?(?:{end})'
        # The commonest case comes first by itself, which halves the time for each line.
        plain = plain if first else rf"-?+[0-9][{number}]*+(?:{end})|{plain}"
        return re.compile(rf"\n(?!{plain})" if spacing == 1 else rf"\n(?<!\n\n)(?!\n(?:{plain}))")

    def kind(self, line: str) -> Kind:
        if _is_blank(line):
            return Kind.BLANK
        row = self.split(line)
        cells = [row[j] for j in self.columns if j < len(row)]
        whole = len(cells) == len(self.columns)
        if mark := COMMENT_MARK.match(line):
            labelled = self.hash_labels or (self.columns[0] > 0 and "#" not in mark[0])
            values = cells[self.columns[0] == 0 :]
            complete = whole and values and all(map(is_value, values))
            return Kind.DATA if labelled and complete and mark[0][-1] != " " else Kind.COMMENT
        if _is_total(line):
            return Kind.DOUBTFUL if _has_digit(line) else Kind.WORDS
        if whole and all(map(is_value, cells)):
            return Kind.DATA
        present = [cell for cell in cells if not is_missing(cell)]
        if not any(is_value(cell) or _is_dressed_number(cell) for cell in present):
            if present or not whole:
                return Kind.WORDS
            return Kind.FAULTY if any(map(str.strip, cells)) else Kind.DOUBTFUL
        wordy = [not _has_digit(cell) and not is_missing(cell) for cell in cells]
        sentence = 2 * sum(wordy) >= len(cells) and (wordy[0] or len(row) != self.columns[-1] + 1)
        return Kind.DOUBTFUL if sentence or not whole else Kind.FAULTY

    def _titles(self, gap: list[Lines], run: Lines | None, parted: bool) -> list[Lines]:
        """The lines between two runs that end a block: words, and by their place the doubtful."""
        either = [line for line in gap if line.kind in (Kind.WORDS, Kind.DOUBTFUL)]
        words = [line for line in either if line.kind is Kind.WORDS]
        doubt = next((line for line in either if line.kind is Kind.DOUBTFUL), None)
        if doubt is None:
            return words
        if run is None:  # A last row that was cut short is a fault, and a row of totals is not.
            totals = len(either) <= MOST_TOTALS and not is_value(self.split(doubt.text)[0])
            titled = totals or either[0] in words
        elif words:  # The first row under a header is a row.
            header, row = self.split(words[-1].text), self.split(run.text.partition("\n")[0])
            titled = len(header) != len(row) or doubt.numbers[0] < words[-1].numbers[0]
        else:
            titled = parted or any(line.kind is Kind.BLANK for line in gap[: gap.index(doubt)])
        return either if titled else words

    def _restarts(self, block: Block, gap: list[Lines], run: Lines) -> bool:
        """Whether the block's first point comes again after a comment, title or empty line."""
        if any(line.kind is Kind.FAULTY for line in gap):
            return False
        first, now = (self.split(each.text.partition("\n")[0]) for each in (block.rows[0], run))
        # Empty lines also part the lines of one grid, so there more than one cell must repeat.
        only_blank = all(line.kind is Kind.BLANK for line in gap)
        point = slice(max(1, len(first) - 1) if only_blank else self.columns[0] + 1)
        previous = block.rows[-1].text.rpartition("\n")[2]
        return first[point] == now[point] != self.split(previous)[point]

    def _holds_values(self, line: Lines) -> bool:
        """Whether a line outside the blocks could be meant as a row, or has been commented out."""
        if line.kind is Kind.COMMENT:
            return self.kind(COMMENT_MARK.sub("", line.text, count=1)) is Kind.DATA
        values = [bool(is_value(cell)) for cell in self.split(line.text)]
        return line.kind is not Kind.WORDS and (values[0] or 2 * sum(values) >= len(values))
