"""Lookup tables that are read with whole numbers alone.

An input is a phase of `bits` bits, which runs over its period or interval. Its upper bits pick a
cell, and the others are the fraction of the way across. Each blend is rounded to the nearest count.
The arithmetic is unsigned, where C defines every shift.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from mintorus.errors import InputError
from mintorus.runtime.arrays import Floats, Ints
from mintorus.torus.domain import Domain

LARGEST_RESULT = 2**31 - 1
MOST_FRACTION_BITS = 1000  # Keeps the scale a normal double, however small the values are.


def quantize(values: Floats, dtype: np.dtype) -> tuple[np.ndarray, float, float]:
    """The entries, offset and scale. The scale is the finest power of two at which they fit."""
    limits, largest = np.iinfo(dtype), float(np.abs(values).max())
    shift = min(MOST_FRACTION_BITS, 31 - math.frexp(largest)[1])
    while True:
        low, high = (round(math.ldexp(end, shift)) for end in (values.min(), values.max()))
        if high - low <= limits.max - limits.min and max(-low, high) <= LARGEST_RESULT:
            break
        shift -= 1
    offset = 0 if limits.min <= low and high <= limits.max else low - limits.min
    entries = (np.rint(np.ldexp(values, shift)) - offset).astype(dtype)
    return entries, math.ldexp(offset, -shift), math.ldexp(1, -shift)


def fraction_bits(domain: Domain, shape: Sequence[int], bits: int) -> list[int]:
    """For each input, the bits of the phase that lie within a cell."""
    cells = [count - (j in domain.even) for j, count in enumerate(shape)]
    if any(count & (count - 1) for count in cells):
        raise InputError(
            "A fixed-point `size` must be a power of two, such as 256, plus one on an interval."
        )
    if max(cells) > 2**bits:
        raise InputError(
            f"A phase of {bits} bits cannot reach {max(cells):,} nodes. Raise `phase_bits`."
        )
    return [bits + 1 - count.bit_length() for count in cells]


def statements(
    array: str, entries: np.ndarray, offset: int, fractions: Sequence[int], bits: int, linear: bool
) -> list[str]:
    """The body of the C function, from the phases p0, p1, ... to the result."""
    low = int(entries.min())
    wide = int(entries.max()) - low >= 2 ** (32 - max(fractions)) or max(fractions) == 32
    word, lines = "uint64_t" if wide else "uint32_t", []
    for j, (count, f) in enumerate(zip(entries.shape, fractions, strict=True)):
        phase, cells = f"(({word})p{j} & {2**bits - 1}u)", 2 ** (bits - f)
        wrap = f" & {cells - 1}u" if count == cells else ""  # An interval has a closing node.
        if linear:
            lines += [
                f"const {word} i{j} = {phase} >> {f}, k{j} = (i{j} + 1u){wrap};",
                f"const {word} t{j} = {phase} & {2**f - 1}u;",
            ]
        else:  # Shifting in two steps rounds to the nearest node, and cannot overflow.
            nearest = f"(({phase} >> {f - 1}) + 1u) >> 1" if f else phase
            lines.append(f"const {word} i{j} = ({nearest}){wrap};")

    def blend(index: str, j: int) -> str:
        if j == entries.ndim:
            return f"({word})(({word}){array}{index} - ({word}){_literal(low)})"
        if not linear:
            return blend(f"{index}[i{j}]", j + 1)
        before, after, f = (
            blend(f"{index}[i{j}]", j + 1),
            blend(f"{index}[k{j}]", j + 1),
            fractions[j],
        )
        return f"(({before} * ({2**f}u - t{j}) + {after} * t{j} + {2**f // 2}u) >> {f})"

    total = "int64_t" if int(entries.max()) - low > LARGEST_RESULT else "int32_t"
    return [*lines, f"return (int32_t)(({total}){blend('', 0)} + {_literal(offset + low)});"]


def _literal(number: int) -> str:
    return f"({number})" if number < 0 else str(number)


def counts_at(
    entries: np.ndarray, offset: int, fractions: Sequence[int], phases: Ints, linear: bool
) -> Ints:
    """What the C function returns for each row of `phases`."""
    low = int(entries.min())
    lifted = (entries.astype(np.int64) - low).astype(np.uint64)

    def blend(index: tuple[Ints, ...]) -> np.ndarray:
        if (j := len(index)) == entries.ndim:
            return lifted[index]
        f, count = fractions[j], entries.shape[j]
        if not linear:
            return blend((*index, ((phases[:, j] + 2**f // 2) >> f) % count))
        node, t = phases[:, j] >> f, (phases[:, j] % 2**f).astype(np.uint64)
        before, after = blend((*index, node)), blend((*index, (node + 1) % count))
        return (before * (2**f - t) + after * t + 2**f // 2) >> f

    return blend(()).astype(np.int64) + (offset + low)
