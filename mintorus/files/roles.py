"""Which of a table's columns are the inputs, the value and the derivatives."""

from typing import Any

import numpy as np

from mintorus.errors import InputError
from mintorus.files.table import Column, Table, entries


def derivative_columns(table: Table, columns: Any) -> list[int | None]:
    if isinstance(columns, str) and table.matches(columns):
        return [table.find(columns)]
    return [None if name in (None, "", "-") else table.find(name) for name in entries(columns)]


def count_inputs(period: Any, interval: Any) -> int:
    if period is None and interval is None:
        raise InputError(
            "Give the period of each input, such as `period=360` or `period=2pi`, or "
            "`period=0:90` for an input that does not wrap."
        )
    intervals = entries(interval)
    one_pair = all(np.isscalar(end) for end in intervals)
    return max(len(entries(period)), 1 if one_pair else len(intervals))


def pick_columns(
    table: Table, inputs: Any, value: Column | None, q: int, others: list[int]
) -> tuple[list[int], int]:
    """The inputs and the value. A column that is not named is used only if there is no choice."""
    x = table.find_all(inputs)
    y = [] if value is None else [table.find(value)]
    named = [*set(x), *y, *others]
    if twice := [index for index in named if named.count(index) > 1]:
        raise InputError(f"The column {table.names[twice[0]]!r} is given two roles. Give it one.")
    free = [index for index in range(len(table.columns)) if index not in named]
    needed = (0 if x else q) + (0 if y else 1)
    if needed and len(free) != needed:
        count = len(x) or q
        wanted = "one input" if count == 1 else f"{count} inputs"
        advice = (
            "Name the inputs with `x` and the value with `y` (and any errors with `sigma`), or "
            "give `period` one entry for each input."
            if len(free) > needed
            else "Check that `period` has one entry for each input, and none for the value."
        )
        amount = "many" if len(free) > needed else "few"
        raise InputError(
            f"{table.source} has too {amount} columns for {wanted} and a value: "
            f"{table.describe_columns()}. {advice}"
        )
    return x or free[:q], y[0] if y else free[-1]


def input_names(table: Table, x: list[int], period: list[Any]) -> list[str] | None:
    """The headers. One column folded by two periods is two inputs, told apart by the period."""
    if not any(table.header):
        return None
    names = [table.names[index] for index in x]
    if len(period) == len(x):
        return [
            n if names.count(n) == 1 else f"{n} ({p})" for n, p in zip(names, period, strict=True)
        ]
    return names
