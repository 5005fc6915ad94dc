"""Lookup tables in whole numbers, from a first node of the user's, and of a size that is picked."""

import ctypes
import re

import numpy as np
import pytest

from mintorus import InputError
from mintorus.errors import LimitError
from mintorus.torus.grids import mesh
from tests.torus.calculus.cases import (
    SHAPES,
    compiled,
    needs_compiler,
    random_points,
    random_polynomial,
    series,
)

CIRCLE, CYLINDER = random_polynomial([360], 7), random_polynomial([360, "-2:5"], 3)
CASES = [
    (CIRCLE, {"size": 256}),
    (CIRCLE, {"size": 1}),
    (CIRCLE, {"size": 2**16}),
    (CIRCLE, {"size": 64, "dtype": "uint8", "start": -180}),
    (CIRCLE, {"size": 512, "dtype": "int32", "phase_bits": 13}),
    (CIRCLE, {"size": 128, "dtype": "uint32"}),
    (CIRCLE, {"size": 128, "dtype": "int8", "interpolation": "nearest"}),
    (CIRCLE * 1e-3 - 1234.5, {"size": 256}),
    (CIRCLE * 1e12, {"tolerance": 1e10}),
    (series([8192], {0: -7.5}), {"size": 4}),
    (CYLINDER, {"size": [32, 17], "phase_bits": 8}),
    (CYLINDER, {"size": [32, 17], "phase_bits": 8, "interpolation": "nearest"}),
    (CIRCLE, {"size": 256, "phase_bits": 32}),
    (CIRCLE, {"size": 1, "phase_bits": 32, "dtype": "int32"}),
    (CIRCLE, {"size": 256, "phase_bits": 32, "interpolation": "nearest"}),
]


def every_phase(table):
    """All of them up to 16 bits; of more, a stride that takes in both ends."""
    top = 2**table.phase_bits
    phases = mesh([np.arange(0, top, 65537 if top > 2**16 else 1)] * table.domain.q)
    phases = phases.reshape(-1, table.domain.q)
    lengths = [entry.period or np.ptp(entry.interval) for entry in table.domain.inputs]
    return phases, table.start + phases * np.array(lengths) / top


@needs_compiler
def test_the_c_function_keeps_its_bound_at_every_input(tmp_path):
    tables = [T.lookup_table(fixed_point=True, **settings) for T, settings in CASES]
    source = ""
    for n, table in enumerate(tables):
        q, kind = table.domain.q, "uint16_t" if table.phase_bits <= 16 else "uint32_t"
        arguments = ", ".join(f"({kind})p[{q} * i + {j}]" for j in range(q))
        source += table.c_source(f"t{n}") + (
            f"int read{n}(const int64_t *p, int32_t *out, int count, int64_t *bound) {{\n"
            f"  for (int i = 0; i < count; i++) out[i] = t{n}_at({arguments});\n"
            f"  *bound = T{n}_WORST_CASE; return T{n}_FRACTION_BITS; }}\n"
        )
    assert not re.search(r"float|double|math\.h|\d\.\d", re.sub(r"(?s)/\*.*?\*/", "", source))
    library = compiled(source, tmp_path)
    for n, ((T, _), table) in enumerate(zip(CASES, tables, strict=True)):
        phases, x = every_phase(table)
        counts, bound = np.empty(len(x), np.int32), np.zeros(1, np.int64)
        phases = np.ascontiguousarray(phases, np.int64)
        shift = library[f"read{n}"](phases.ctypes, counts.ctypes, len(x), bound.ctypes)
        values = np.ldexp(counts.astype(float), -shift)
        assert np.abs(values - T(x)).max() <= table.worst_case <= np.ldexp(bound[0], -shift)
        assert (values == table(x)).all()


@pytest.mark.parametrize(("T", "settings"), CASES)
def test_any_angle_is_within_the_bound_and_the_phase_error(T, settings):
    table, x = T.lookup_table(fixed_point=True, **settings), random_points(T.domain, 3000)
    assert np.abs(table(x) - T(x)).max() <= table.worst_case + table.phase_error
    assert np.log2(table.scale) % 1 == 0


def test_the_bound_needs_the_rounding_of_the_blend():
    T = series([1], {1: 1.0})
    table = T.lookup_table(1024, "int8", fixed_point=True)
    _, x = every_phase(table)
    error = np.abs(table(x) - T(x)).max()
    assert table.worst_case - table.scale / 2 < error <= table.worst_case


def test_a_large_constant_costs_no_precision():
    plain, raised = (T.lookup_table(256, fixed_point=True) for T in (CIRCLE, CIRCLE + 1000))
    assert raised.scale == plain.scale


@pytest.mark.parametrize("shape", SHAPES[:6])
@pytest.mark.parametrize("interpolation", ["linear", "nearest"])
def test_a_tolerance_picks_a_size_that_is_enough_and_not_wasteful(shape, interpolation):
    T = random_polynomial(*shape)
    tolerance, x = 0.05 * np.ptp(T.on_grid(20)), random_points(T.domain, 2000)
    table = T.lookup_table(tolerance=tolerance, interpolation=interpolation)
    assert np.abs(table(x) - T(x)).max() <= table.worst_case <= tolerance
    smaller = [max(2, int(0.8 * count)) for count in table.entries.shape]
    assert T.lookup_table(smaller, interpolation=interpolation).worst_case > tolerance


def test_the_size_for_a_cosine_is_that_of_the_closed_form():
    size = series([360], {1: 1.0}).lookup_table(tolerance=1e-3).entries.size
    assert size == np.ceil(np.pi / np.arccos(1 - 1e-3))  # The chord over the crest.


@needs_compiler
def test_a_table_can_start_anywhere(tmp_path):
    table = CYLINDER.lookup_table([24, 30], start=-180)
    assert (table.axes[0][[0, -1]].tolist(), table.axes[1][0]) == ([-180, 165], -2)
    assert table.values == pytest.approx(CYLINDER(mesh(table.axes)))
    source = table.c_source() + "double at(double a, double b) { return table_at(a, b); }\n"
    at, x = compiled(source, tmp_path).at, random_points(CYLINDER.domain, 500)
    at.restype, at.argtypes = ctypes.c_double, [ctypes.c_double] * 2
    values = np.array([at(*point) for point in x])
    assert values == pytest.approx(table(x), abs=1e-11)
    assert np.abs(values - CYLINDER(x)).max() <= table.worst_case


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({}, "either"),
        ({"size": 8, "tolerance": 1}, "either"),
        ({"size": 100, "fixed_point": True}, "power of two"),
        ({"size": 512, "fixed_point": True, "phase_bits": 8}, "phase_bits"),
        ({"size": 8, "fixed_point": True, "dtype": "float32"}, "dtype"),
        ({"size": 8, "phase_bits": 8}, "fixed_point"),
        ({"tolerance": 1e-4, "dtype": "int8"}, "out of reach"),
        ({"size": 8, "start": [0, 1]}, "start"),
    ],
)
def test_settings_that_cannot_be_met(settings, message):
    with pytest.raises(InputError, match=message):
        CIRCLE.lookup_table(**settings)


def test_a_vast_table_is_refused_before_it_is_made():
    with pytest.raises(LimitError, match="tolerance"):
        CYLINDER.lookup_table(tolerance=1e-9)
