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
from mintorus.torus.calculus import fixed_point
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
    start: tuple[float, ...]
    phase_bits: int | None
    phase_error: float

    @property
    def worst_case(self) -> float:
        """A bound on |table(x) - polynomial(x)| for every x; in fixed point, for every phase."""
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
    axes = list(enumerate(zip(inputs, entries.shape, table.start, strict=True)))
    comments, definitions, head, body = (_whole if table.phase_bits else _floating)(table, name)
    lines = [
        f"/* A lookup table made by mintorus, read by {table.interpolation} interpolation.",
        *(f" * x{j}: {_describe(*axis)}." for j, axis in axes),
        *(f" * {line}" for line in comments),
        " */",
        f"#ifndef MINTORUS_{name.upper()}_H",
        f"#define MINTORUS_{name.upper()}_H",
        "",
        *definitions,
        "",
        f"static const {kind} {name}_entries{dimensions} = {_braces(entries)};",
        "",
        f"static inline {head}",
        "{",
        *(part for line in body for part in _wrap(line)),
        "}",
        "",
        "#endif",
    ]
    return "\n".join(lines) + "\n"


Parts = tuple[list[str], list[str], str, list[str]]
"""The comment, the definitions, and the function's head and body."""


def _floating(table: StoredTable, name: str) -> Parts:
    axes = list(enumerate(zip(table.domain.inputs, table.entries.shape, table.start, strict=True)))
    value = _blend(f"{name}_entries", table)
    if table.entries.dtype.kind != "f":
        value = f"{table.offset!r} + {table.scale!r} * ({value})"
    bound = f"{name.upper()}_WORST_CASE"
    return (
        [
            f"{name}_at is within {bound} of the polynomial it was made from,",
            "if double has 64 bits. It gives NAN where that is not defined.",
        ],
        ["#include <math.h>", "#include <stdint.h>", "", f"#define {bound} {table.worst_case!r}"],
        f"double {name}_at({', '.join(f'double x{j}' for j, _ in axes)})",
        [*(line for j, axis in axes for line in _locate(j, *axis)), f"return {value};"],
    )


def _whole(table: StoredTable, name: str) -> Parts:
    assert table.phase_bits
    bits, prefix, entries = table.phase_bits, name.upper(), table.entries
    fractions = fixed_point.fraction_bits(table.domain, entries.shape, bits)
    offset, linear = round(table.offset / table.scale), table.interpolation == "linear"
    phases = (f"uint{16 if bits <= 16 else 32}_t p{j}" for j in range(entries.ndim))
    return (
        [
            f"Each phase p counts 2^{bits} steps over a period or interval, from its first node.",
            f"The value is {name}_at(p) / 2^{prefix}_FRACTION_BITS. At every phase the result is",
            f"within {prefix}_WORST_CASE counts of the polynomial it was made from.",
        ],
        [
            "#include <stdint.h>",
            "",
            f"#define {prefix}_PHASE_BITS {bits}",
            f"#define {prefix}_FRACTION_BITS ({1 - math.frexp(table.scale)[1]})",
            f"#define {prefix}_WORST_CASE {math.ceil(table.worst_case / table.scale)}",
        ],
        f"int32_t {name}_at({', '.join(phases)})",
        fixed_point.statements(f"{name}_entries", entries, offset, fractions, bits, linear),
    )


def _describe(entry: Input, count: int, start: float) -> str:
    label = re.sub(r"[^\w ()\[\].,+-]", "_", entry.name, flags=re.ASCII)  # cannot end the comment
    if entry.interval:
        return f"{label}, {count} nodes from {entry.interval[0]!r} to {entry.interval[1]!r}"
    return f"{label}, {count} nodes from {start:.17g} round the period {entry.period!r}"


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


def _locate(j: int, entry: Input, count: int, first: float) -> list[str]:
    """Statements for the nodes i and k on either side of x, and its fraction t of the way."""
    if entry.interval:
        (low, high), cells = entry.interval, count - 1
        start = [
            f"if (!(x{j} >= {low!r} && x{j} <= {high!r})) return NAN;",
            f"double t{j} = (x{j} - ({low!r})) / {high - low!r} * {cells};",
        ]
    else:
        assert entry.period
        cells, folded = count, f"fmod(x{j}, {entry.period!r})"
        if first:
            folded = f"fmod({folded} - ({math.fmod(first, entry.period)!r}), {entry.period!r})"
        start = [
            f"if (!isfinite(x{j})) return NAN;",
            f"double t{j} = {folded} / {entry.period!r} * {cells};",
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
