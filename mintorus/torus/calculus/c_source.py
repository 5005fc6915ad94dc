"""A lookup table as C99: its array, and the function that its error bound is stated for."""

from __future__ import annotations

import math
import re
import textwrap
from dataclasses import dataclass
from typing import Literal

import numpy as np

from mintorus.errors import InputError
from mintorus.runtime.limits import require_within
from mintorus.torus.domain import Domain, Input

Interpolation = Literal["linear", "nearest"]
MOST_ENTRIES = 20_000_000
MOST_INPUTS = 10  # the function has a term for each of the 2^q corners


@dataclass(frozen=True, eq=False)
class StoredTable:
    """What a lookup table holds. `LookupTable` adds the ways to read it."""

    domain: Domain
    entries: np.ndarray
    offset: float
    scale: float
    interpolation: Interpolation
    interpolation_error: float
    rounding_error: float

    @property
    def worst_case(self) -> float:
        """A bound on |table(x) - polynomial(x)| for every x."""
        return math.nextafter(self.interpolation_error + self.rounding_error, math.inf)


def c_source(table: StoredTable, name: str) -> str:
    """The array is `name`_entries, so that no name can be one of C's own."""
    if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name):
        raise InputError(
            f"`name` must be a letter and then letters, digits or _, as C needs; not {name!r}."
        )
    entries, inputs = table.entries, table.domain.inputs
    require_within(entries.size, MOST_ENTRIES, "entries for a C array", "Choose a smaller `size`.")
    require_within(len(inputs), MOST_INPUTS, "inputs for a C array", "Export a slice.")
    kind = {"float64": "double", "float32": "float"}.get(entries.dtype.name, f"{entries.dtype}_t")
    dimensions = "".join(f"[{count}]" for count in entries.shape)
    axes = list(enumerate(zip(inputs, entries.shape, strict=True)))
    value = _blend(f"{name}_entries", table)
    if entries.dtype.kind != "f":
        value = f"{table.offset!r} + {table.scale!r} * ({value})"
    lines = [
        f"/* A lookup table made by mintorus, read by {table.interpolation} interpolation.",
        *(f" * x{j}: {_describe(entry, count)}." for j, (entry, count) in axes),
        f" * {name}_at is within {name.upper()}_WORST_CASE of the polynomial it was made from,",
        " * if double has 64 bits. It gives NAN where that is not defined. */",
        f"#ifndef MINTORUS_{name.upper()}_H",
        f"#define MINTORUS_{name.upper()}_H",
        "",
        "#include <math.h>",
        "#include <stdint.h>",
        "",
        f"#define {name.upper()}_WORST_CASE {table.worst_case!r}",
        "",
        f"static const {kind} {name}_entries{dimensions} = {_braces(entries)};",
        "",
        f"static inline double {name}_at({', '.join(f'double x{j}' for j, _ in axes)})",
        "{",
        *("    " + line for j, (entry, count) in axes for line in _locate(j, entry, count)),
        *_wrap(f"return {value};"),
        "}",
        "",
        "#endif",
    ]
    return "\n".join(lines) + "\n"


def _describe(entry: Input, count: int) -> str:
    label = re.sub(r"[^\w ()\[\].,+-]", "_", entry.name, flags=re.ASCII)  # cannot end the comment
    if entry.interval:
        return f"{label}, {count} nodes from {entry.interval[0]!r} to {entry.interval[1]!r}"
    return f"{label}, {count} nodes from 0 round the period {entry.period!r}"


def _wrap(text: str) -> list[str]:
    return textwrap.wrap(
        text, 100, initial_indent=" " * 4, subsequent_indent=" " * 4, break_on_hyphens=False
    )


def _braces(entries: np.ndarray) -> str:
    if entries.ndim > 1:
        return "{" + ", ".join(map(_braces, entries)) + "}"
    suffix = "f" if entries.dtype == np.float32 else ""
    words = [word + suffix for word in entries.astype(str).tolist()]
    step = 96 // (max(map(len, words)) + 2)
    rows = (", ".join(words[start : start + step]) for start in range(0, len(words), step))
    return "{\n    " + ",\n    ".join(rows) + "\n}"


def _locate(j: int, entry: Input, count: int) -> list[str]:
    """Statements for the nodes i and k on either side of x, and its fraction t of the way."""
    if entry.interval:
        (low, high), cells = entry.interval, count - 1
        start = [
            f"if (!(x{j} >= {low!r} && x{j} <= {high!r})) return NAN;",
            f"double t{j} = (x{j} - ({low!r})) / {high - low!r} * {cells};",
        ]
    else:
        cells = count
        start = [
            f"if (!isfinite(x{j})) return NAN;",
            f"double t{j} = fmod(x{j}, {entry.period!r}) / {entry.period!r} * {cells};",
            f"if (t{j} < 0) t{j} += {cells};",
        ]
    return [
        *start,
        f"const long i{j} = t{j} < {cells} ? (long)t{j} : {cells - 1};",
        f"const long k{j} = (i{j} + 1) % {count};",
        f"t{j} -= (double)i{j};",
    ]


def _blend(array: str, table: StoredTable, j: int = 0) -> str:
    """The expression that interpolates `array` along input `j` and those after it."""
    if j == table.domain.q:
        return f"(double){array}"
    if table.interpolation == "nearest":
        return _blend(f"{array}[t{j} <= 0.5 ? i{j} : k{j}]", table, j + 1)
    before, after = (_blend(f"{array}[{node}{j}]", table, j + 1) for node in "ik")
    blend = f"(1 - t{j}) * {before} + t{j} * {after}"
    return f"({blend})" if j else blend
