"""Random polynomials, and their values from the definition in extended precision."""

import ctypes
import shutil
import subprocess

import numpy as np
import pytest

from mintorus import Domain, TrigPolynomial
from mintorus.torus.frequencies import Space

PI = 4 * np.arctan(np.longdouble(1))

SHAPES = [  # periods, degree, symmetry
    ([360], 9, None),
    ([0.7], 6, "odd"),
    (["-2:5"], 8, None),
    ([360, 24], 4.5, None),
    ([360, 24], (3, 6), "even"),
    (["10:30", 360], 4, None),
    (["0:1", "-3:-1"], 4, None),
    (["0:1", 7, "2:4"], 3, "odd"),
    ([1, 2, "0:3", 4], 2.3, None),
]


def random_polynomial(periods, degree, symmetry=None, seed=0, decay=1.0):
    domain = Domain.of(len(periods), periods)
    space = Space.of(domain, degree, symmetry=symmetry)
    sizes = (1 + np.linalg.norm(space.frequencies, axis=1)) ** -decay
    return TrigPolynomial(domain, space, np.random.default_rng(seed).normal(0, sizes))


def series(periods, terms):
    """The polynomial with these {frequency: cosine - i sine}."""
    domain = Domain.of(len(periods), periods)
    modes = np.array(list(terms)).reshape(len(terms), -1)
    return TrigPolynomial.from_amplitudes(domain, modes, np.array(list(terms.values()), complex))


def random_points(domain, count, seed=1):
    ends = np.array([e.interval or (-e.period, 2 * e.period) for e in domain.inputs])
    return np.random.default_rng(seed).uniform(*ends.T, (count, domain.q))


def exact(polynomial, x):
    x = np.asarray(x, np.longdouble).reshape(-1, polynomial.domain.q)
    phase, weight = np.longdouble(0), np.longdouble(1)
    for entry, column, k in zip(
        polynomial.domain.inputs, x.T, polynomial.space.modes.T, strict=True
    ):
        if entry.interval:
            low, high = np.array(entry.interval, np.longdouble)
            angle = np.arccos(np.clip(2 * (column - low) / (high - low) - 1, -1, 1))
            weight = weight * np.cos(np.outer(angle, k))
        else:
            phase = phase + np.outer(column % entry.period / entry.period * 2 * PI, k)
    cosine, sine = polynomial.amplitudes.real, -polynomial.amplitudes.imag
    return (weight * (cosine * np.cos(phase) + sine * np.sin(phase))).sum(axis=1)


needs_compiler = pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")


def compiled(source, folder):
    """The C source as a library, if it compiles with no warning."""
    (folder / "a.c").write_text(source, encoding="ascii")
    strict = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Wconversion", "-Werror"]
    command = ["cc", *strict, "-O1", "-shared", "-fPIC", "a.c", "-o", "a.so", "-lm"]
    subprocess.run(command, cwd=folder, check=True)
    return ctypes.CDLL(str(folder / "a.so"))
