"""Coefficient tables against the documented formulas, and lookup tables against their bounds."""

import ctypes

import numpy as np
import pytest

from mintorus import Domain, InputError, TrigPolynomial
from tests.torus.calculus.cases import (
    SHAPES,
    compiled,
    exact,
    needs_compiler,
    random_points,
    random_polynomial,
    series,
)


@pytest.mark.parametrize("shape", SHAPES)
def test_both_tables_rebuild_the_function_by_the_documented_formula(shape):
    T = random_polynomial(*shape)
    x, plain = random_points(T.domain, 5), T.coefficient_table()
    polar = T.coefficient_table("amplitude-phase")
    t, weight = np.zeros((5, len(plain))), 1
    for entry, column, k in zip(T.domain.inputs, x.T, plain.to_numpy().T, strict=False):
        if entry.period:
            t += 2 * np.pi * np.outer(column, k) / entry.period
        else:
            u = np.interp(column, entry.interval, [-1, 1])
            weight = weight * np.polynomial.chebyshev.chebvander(u, 20)[:, k.astype(int)]
    assert (weight * np.cos(t)) @ plain.cosine + (weight * np.sin(t)) @ plain.sine == pytest.approx(
        T(x)
    )
    assert (weight * np.cos(t - polar.phase.to_numpy())) @ polar.amplitude == pytest.approx(T(x))


def test_a_table_reads_from_the_constant_up():
    T = series([360], {3: -2, 0: -5, 1: -1j})
    table = T.coefficient_table("amplitude-phase")
    assert table.drop(columns="phase").to_numpy().tolist() == [[0, -5, 0], [1, 1, 90], [3, 2, 180]]
    with pytest.raises(InputError, match="form"):
        T.coefficient_table("polar")


@pytest.mark.parametrize("shape", SHAPES[:-1])
@pytest.mark.parametrize("interpolation", ["linear", "nearest"])
@pytest.mark.parametrize(("size", "dtype"), [(2, "float64"), (9, "float32"), (40, "uint8")])
def test_a_lookup_table_keeps_its_bound(shape, interpolation, size, dtype):
    T = random_polynomial(*shape)
    table, x = T.lookup_table(size, dtype, interpolation), random_points(T.domain, 2000)
    assert table.entries.dtype == dtype
    assert np.abs(table(x) - T(x)).max() <= table.worst_case


@pytest.mark.parametrize(
    ("size", "dtype", "interpolation", "offset"),
    [
        (256, "float64", "linear", 0),
        (5, "float64", "linear", 0),
        (256, "float64", "nearest", 0),
        (20_000, "int8", "linear", 0),
        (20_000, "float32", "linear", 1e4),
    ],
)
def test_the_bound_is_nearly_attained(size, dtype, interpolation, offset):
    T = random_polynomial([360], 7) + offset
    table, x = T.lookup_table(size, dtype, interpolation), np.arange(200_000) * 360 / 200_000
    assert 0.95 * table.worst_case <= np.abs(table(x) - T(x)).max() <= table.worst_case


def test_a_constant_table_in_whole_numbers():
    table = series([1], {0: 7.5}).lookup_table(1, "int16")
    assert table(0.3) == 7.5 and table.worst_case < 1e-9


def test_lookup_settings_are_checked():
    T = series([1], {1: 1e100})
    for attempt in [
        lambda: T.lookup_table(8, "float32"),
        lambda: T.lookup_table(8, "int64"),
        lambda: T.lookup_table(8, interpolation="cubic"),
        lambda: T.lookup_table(8).c_source("a b"),
    ]:
        with pytest.raises(InputError):
            attempt()


@needs_compiler
def test_the_c_source_compiles_cleanly_and_keeps_the_bound(tmp_path):
    cases = [
        (SHAPES[0], 256, "float64", "linear"),
        (SHAPES[1], 100, "float32", "nearest"),
        (SHAPES[2], 50, "uint32", "linear"),
        (SHAPES[5], (30, 41), "int16", "linear"),
        (SHAPES[7], (5, 6, 7), "int8", "nearest"),
    ]
    source, built = [], []
    for number, (shape, *settings) in enumerate(cases):
        T = random_polynomial(*shape)
        names = ["*/ oops ??/\n", "énergie \\", "/*"][: T.domain.q]
        T = TrigPolynomial(Domain.of(T.domain.q, shape[0], names=names), T.space, T.coefficients)
        built.append((T, table := T.lookup_table(*settings)))
        arguments = ", ".join(f"x[{j}]" for j in range(T.domain.q))
        source += [table.c_source(f"t{number}")]
        source += [
            f"double read{number}(const double *x) {{ return t{number}_at({arguments}); }}\n"
        ]
    library = compiled("".join(source), tmp_path)
    for number, (T, table) in enumerate(built):
        read = library[f"read{number}"]
        read.restype = ctypes.c_double
        edges = np.array([e.interval or (-1e-300, 1e12) for e in T.domain.inputs]).T
        x = np.vstack([random_points(T.domain, 500), edges, np.full(T.domain.q, np.nan)])
        *values, undefined = [read((ctypes.c_double * len(point))(*point)) for point in x]
        assert np.isnan(undefined)
        assert values == pytest.approx(table(x[:-1]), abs=1e-12)
        assert np.abs(values - exact(T, x[:-1])).max() <= table.worst_case
