"""Every feature at a usual size and at ten times that.

    python -m tests.benchmarks.features [part of a name]

Jobs have two inputs where they can. Imports count only on the rows for the command line.
"""

import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import mintorus as mt
from mintorus.sklearn import TorusRegressor
from mintorus.torus.frequencies import Space, degree_for
from tests.benchmarks.common import print_header, print_row, scattered, target, timed
from tests.networks.deep.compositions import PAIR, Composition

PERIOD = ["2pi", "2pi"]


def separated(q, count):
    """Exact values on a jittered grid."""
    side = round(count ** (1 / q))
    nodes = np.indices((side,) * q).reshape(q, -1).T
    x = (nodes + np.random.default_rng(0).uniform(-0.1, 0.1, nodes.shape)) * 2 * np.pi / side
    return mt.Samples(x, target(x), period="2pi")


def rough(size, q=2):
    """A fit with about `size` slowly falling coefficients, and as many samples."""
    samples = scattered(q, size)
    space = Space.of(samples.domain, degree_for(size, q))
    sizes = 1 + np.linalg.norm(space.frequencies, axis=1)
    coefficients = np.random.default_rng(0).normal(size=space.size) / sizes
    model = mt.TrigPolynomial(samples.domain, space, coefficients)
    return mt.Fit(model, samples, "random", status="constructed")


def points(count):
    return scattered(2, count, seed=1).x


def fitting(estimator, make=scattered, q=2, **options):
    return lambda n: partial(mt.fit, make(q, n), estimator, **options)


def certifying(**assumed):
    def prepare(n):
        fit, x = mt.fit(scattered(2, n), "least-squares", degree=5), points(1000)
        return lambda: fit.certify(noise=0.01, **assumed).band(x)

    return prepare


def composed(estimator, **options):
    f = Composition(PAIR, 1000, "analytic")
    return lambda n: partial(mt.fit, f.samples(n, 0), estimator, graph=PAIR, **options)


def regressing(n):
    samples = scattered(2, n)
    return lambda: TorusRegressor("2pi").fit(samples.x, samples.y).predict(samples.x)


def in_memory():
    """(feature, its usual size, of what, a function from a size to the work)"""
    for name in "smooth", "least-squares":
        yield f"`{name}`", 10_000, "samples", fitting(name)
    for name in "exact", "optimal", "minimal-degree", "kernel", "quasi", "kernel-network":
        yield f"`{name}`", 200, "samples", fitting(name, separated)
    yield "`kernel-fourier`", 200, "samples", fitting("kernel-fourier", separated, known=target)
    yield "`closest`", 30, "samples", fitting("closest", separated, known=target)
    for name in "min-wstar", "regularized", "localized":
        yield f"`{name}`", 30, "samples", fitting(name)
    yield "`penalized`", 100, "samples", fitting("penalized")
    yield "`deep`", 500, "samples", composed("deep")
    yield "`deep-regularized`", 50, "samples", composed("deep-regularized", degree=3, steps=3)
    yield "`TorusRegressor`, fit and predict", 10_000, "samples", regressing
    groups = [scattered(1, 100, seed) for seed in range(100)]
    yield "`fit_many`, one worker", 10, "groups", lambda n: partial(mt.fit_many, groups[:n], jobs=1)
    for name, bound, size in ("slope", 4, 10_000), ("w_star", 9, 10_000), ("curvature", 20, 200):
        yield f"1,000 bands from `{name}`", size, "samples", certifying(**{name: bound})
    yield "1,000 bands from `sobolev`", 30, "samples", certifying(sobolev=(3, 100))
    yield (
        "`certify_kernel`",
        100,
        "samples",
        lambda n: partial(mt.certify_kernel, separated(2, n), 1.5 * n**0.5),
    )
    fit = mt.fit(scattered(2, 300))
    yield "values", 100_000, "points", lambda n: partial(fit, points(n))
    yield "intervals", 10_000, "points", lambda n: partial(fit.prediction_interval, points(n))
    yield "`hessian`", 100_000, "points", lambda n: partial(fit.model.hessian, points(n))
    yield "`suggest`", 10, "points", lambda n: partial(fit.suggest, n)
    yield "`roots`", 3000, "coefficients", lambda n: rough(n, q=1).model.roots
    yield "`minimum`", 10_000, "coefficients", lambda n: rough(n).model.minimum
    yield "`barriers`", 1000, "coefficients", lambda n: rough(n).model.barriers
    yield "squaring", 10_000, "coefficients", lambda n: partial(pow, rough(n).model, 2)
    yield "`lookup_table`", 10**5, "nodes", lambda n: partial(fit.model.lookup_table, int(n**0.5))
    yield "`network`", 10_000, "coefficients", lambda n: partial(mt.network, rough(n), tol=1e-4)


def on_disk(folder):
    model, picture, output = folder / "model.json", folder / "fit.png", folder / "output.csv"

    def table(n):
        samples, path = scattered(2, n), folder / "table.csv"
        rows = np.column_stack([samples.x, samples.y])
        np.savetxt(path, rows, "%.8f", ",", header="x1,x2,y", comments="")
        return path

    def saved(fit):
        fit.save(model)
        return model

    def command(*words):
        line = [sys.executable, "-m", "mintorus", *map(str, words)]
        return partial(subprocess.run, line, check=True, capture_output=True)

    def fitted(n):
        return saved(mt.fit(scattered(2, n)))

    period, assumed = ("--period", "2pi,2pi"), ("--slope", 4, "--noise", 0.01)
    yield "`read_samples`", 30_000, "rows", lambda n: partial(mt.read_samples, table(n), PERIOD)
    yield "`save`", 10_000, "rows and terms", lambda n: partial(rough(n).save, model)
    yield "`load`", 10_000, "rows and terms", lambda n: partial(mt.load, saved(rough(n)))
    yield "`plot`", 10_000, "rows and terms", lambda n: partial(rough(n).plot, picture)
    yield "`mintorus fit`", 10_000, "rows", lambda n: command("fit", table(n), *period, "-o", model)
    yield (
        "`mintorus predict`",
        30_000,
        "rows",
        lambda n: command("predict", fitted(300), table(n), "-o", output),
    )
    yield "`mintorus certify`", 1000, "samples", lambda n: command("certify", fitted(n), *assumed)
    yield "`mintorus extrema`", 300, "coefficients", lambda n: command("extrema", saved(rough(n)))
    yield "`mintorus --help`", None, "", lambda _: command("--help")


def main(wanted=""):
    print_header("feature", "size", "time (s)", "at ten times the size (s)")
    with TemporaryDirectory() as folder:
        for name, size, unit, prepare in [*in_memory(), *on_disk(Path(folder))]:
            if wanted not in name:
                continue
            if "mintorus" not in name:
                prepare(size)()
            times = [f"{timed(prepare(n))[0]:.3f}" for n in ([size, 10 * size] if size else [0])]
            print_row(name, *([f"{size:,} {unit}", *times] if size else ["", *times, ""]))


if __name__ == "__main__":
    main(*sys.argv[1:])
