"""Which of a table's columns are the inputs, the value and the derivatives."""

import logging
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from mintorus.errors import InputError
from mintorus.files.table import Table, entries
from mintorus.files.units import spans_one_turn
from mintorus.runtime.arrays import Floats
from mintorus.torus.domain import Domain
from mintorus.torus.inputs import Input

log = logging.getLogger("mintorus")

FEWEST_STEPS = 5  # Fewer values can be in order, or evenly spaced, by chance.
STEP_TOLERANCE = 1e-2  # Of a step, for nodes that were printed to few digits.
CLEAR_SIGNS = 2  # A column with this many signs of an input is one, if another has none.
_ERROR_NAME = re.compile(r"err|sigma|uncert|std|^e_", re.IGNORECASE)
_INPUT_NAME = re.compile(
    r"(?<![a-z])(?:x\d?|t|time|date|[mhb]?jd|hours?|days?|angle|phase|phi|psi|chi|theta|alpha|aoa"
    r"|azimuth|dihedral|deg|degrees?|rad|radians?|[φϕψθ°])(?![a-z])"
)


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
    table: Table, inputs: Any, values: Any, q: int, others: list[int], period: Any
) -> tuple[list[int], list[int]]:
    """The inputs and the values. A column that is not named is used only if there is no choice."""
    x, y = table.find_all(inputs), table.find_all(values)
    if q != 2 and len(x) == 2 and table.partner(x[0]) == x[1]:
        x = x[:1]  # A date and its time, as one input.
    named = [*set(x), *y, *others]
    if twice := [index for index in named if named.count(index) > 1]:
        raise InputError(f"The column {table.names[twice[0]]!r} is given two roles. Give it one.")
    if x and y:
        return x, y
    free = [index for index in range(len(table.columns)) if index not in named]
    needed = (0 if x else q) + (0 if y else 1)
    spare = [j for j in free if _is_spare(table, j, x)]
    several = len(set(map(str, entries(period)))) == q > 1
    if not x and several and len(free) - len(spare) == needed - q + 1:
        q, needed = 1, needed - q + 1  # One column takes all the periods.
    spare = spare if len(free) > needed else []
    if len(used := [j for j in free if j not in spare]) != needed:
        raise _wrong_count(table, len(x) or q, too_many=len(used) > needed)
    if not x and not y:
        used.append(used.pop(_value_among(table, used, period)))
    x, y = x or used[:q], y or used[-1:]
    for index in spare:
        _check_is_no_grouping(table, index, x)
    return x, y


def require_record(table: Table, times: Floats, domain: Domain) -> None:
    """Refuse to give one column all the periods, unless it runs through one of them twice."""
    times = times[np.isfinite(times)]
    if not len(times) or np.ptp(times) * domain.rates.max() < 2:
        raise _wrong_count(table, domain.q, too_many=False)


def _is_spare(table: Table, index: int, x: list[int]) -> bool:
    """Whether a column holds remarks, row numbers, or the other half of a date and time."""
    if not table.holds_numbers(index):
        return True
    if (partner := table.partner(index)) is not None:
        return partner in x or partner < index
    column = table.columns[index]
    unnamed = index == 0 and any(table.header) and not table.header[0]
    return unnamed and column.dtype.kind in "iu" and bool((np.diff(column) > 0).all())


def _wrong_count(table: Table, q: int, too_many: bool) -> InputError:
    wanted = "one input" if q == 1 else f"{q} inputs"
    advice = (
        "Name the inputs with `x` and the value with `y` (and any errors with `sigma`), or "
        "give `period` one entry for each input."
        if too_many
        else "Check that `period` has one entry for each input, and none for the value."
    )
    errors = [name for name in table.header if _ERROR_NAME.search(name)]
    if too_many and len(errors) == 1:
        advice = (
            f"If {errors[0]!r} holds standard deviations, give `sigma={errors[0]}`. Name the "
            "inputs with `x` and the value with `y`, if other columns remain."
        )
    return InputError(
        f"{table.source} has too {'many' if too_many else 'few'} columns of numbers for {wanted} "
        f"and a value: {table.describe_columns()}. {advice}"
    )


def _value_among(table: Table, columns: list[int], period: Any) -> int:
    """Which of the columns is the value: the last, unless that looks more like an input."""
    turns = [Input.of("", each).period for each in entries(period) if each is not None]
    signs = [_signs_of_input(table, j, [turn for turn in turns if turn]) for j in columns]
    odd = int(np.argmin(signs))
    if signs[-1] == signs[odd]:
        return -1
    last, other = (repr(table.names[columns[j]]) for j in (-1, odd))
    if signs[odd] == 0 and sorted(signs)[1] >= CLEAR_SIGNS:
        log.warning("%s: the value is %s, since %s is plainly an input.", table.source, other, last)
        return odd
    raise InputError(
        f"{table.source}: the value should come last, but {last} looks more like an input than "
        f"{other} does. Name the inputs with `x` and the value with `y`."
    )


def _signs_of_input(table: Table, index: int, turns: Sequence[float]) -> int:
    """Counts: an input's name, values in order, a full grid, and a span of one period."""
    if table.holds_times(index):
        return 4
    signs = int(bool(_INPUT_NAME.search(table.header[index].lower())))
    values = table.numbers(index)
    values = values if (finite := np.isfinite(values)).all() else values[finite]
    nodes, counts = np.unique(values[:100_000], return_counts=True)
    if len(nodes) <= FEWEST_STEPS:
        return signs
    gaps, ordered = np.diff(nodes), (values[1:] >= values[:-1]).all()
    ordered |= (values[1:] <= values[:-1]).all()
    grid = np.ptp(gaps) <= STEP_TOLERANCE * gaps.min() and np.ptp(counts[:-1]) <= 1
    turn = any(spans_one_turn(values.min(), values.max(), each) for each in turns)
    return signs + sum(map(bool, (ordered, grid, turn)))


def _check_is_no_grouping(table: Table, index: int, x: list[int]) -> None:
    """Refuse to pool rows whose labels tell apart several curves on the same points."""
    if table.holds_numbers(index):
        return
    points = list(zip(*(table.columns[j][:100_000].tolist() for j in x), strict=True))
    labels = list(map(str, table.columns[index][:100_000]))
    if 2 * len(set(zip(points, labels, strict=True))) > 3 * len(set(points)):
        raise InputError(
            f"{table.source}: the same points come again under other labels in "
            f"{table.names[index]!r}. Fit each label with `group_by`, or pool them by naming the "
            "columns with `x` and `y`."
        )
    if table.header[index]:
        log.warning(
            "%s: the column %r holds text, and is not used.", table.source, table.names[index]
        )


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
