"""Every feature at a usual size and at ten times that.

    python -m tests.benchmarks.features [a pattern for the names]

Jobs have two inputs where they can. Imports count only on the rows for the command line.
"""

import re
import subprocess
import sys
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

import cvxpy as cp
import numpy as np

import mintorus as mt
from mintorus.sklearn import TorusRegressor
from mintorus.torus.frequencies import Space, degree_for
from tests.benchmarks.common import print_header, print_row, scattered, target, timed
from tests.benchmarks.records import simulated
from tests.networks.deep.compositions import PAIR, Composition

PERIOD = ["2pi", "2pi"]
RECORD = [24, 168, 877]
PROBLEM = """
data = {file = "table.csv", period = "2pi"}
fit = {estimator = "regularized", degree = 16}
"""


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


def error_bars():
    def asking(question):
        """Of a new fit, so that building its posterior counts."""

        def prepare(n):
            fit = mt.fit(scattered(2, n))
            return lambda: question(replace(fit))

        return prepare

    x = points(1000)
    questions = {
        "1,000 confidence intervals": lambda fit: fit.confidence_interval(x),
        "1,000 differences, by `estimate`": lambda fit: fit.estimate(mt.Differences(x, [0, 0])),
        "200 `draws`": lambda fit: fit.draws(200, seed=0),
        "`coefficient_table` with errors": lambda fit: fit.coefficient_table("amplitude-phase"),
    }
    for name, question in questions.items():
        yield name, 300, "samples", asking(question)

    def probable(n):
        fit = mt.fit(scattered(1, n), "least-squares", degree=9)
        return lambda: fit.certify(rms=(2, 5), sigma=0.01).band(x[:, 0])

    yield "1,000 bands under random noise", 1000, "samples", probable


def with_side_terms(n):
    plain, rng = scattered(1, n), np.random.default_rng(1)
    load, label = rng.normal(size=n), rng.integers(5, size=n)
    y = plain.y + 0.3 * load + 0.1 * label
    return mt.Samples(plain.x, y, period="2pi", covariates={"load": load}, offsets=label)


def light_curve(n):
    t = np.random.default_rng(0).uniform(0, 1000, n)
    return t, np.exp(np.sin(t / 0.09)) + np.random.default_rng(1).normal(0, 0.3, n)


def records():
    def forecasting(n):
        fit = mt.fit(simulated(n, RECORD))
        return lambda: replace(fit).prediction_interval(n / 10 + np.arange(1000.0))

    def wrapping(n):
        x, y = (plain := scattered(1, n)).x[:, 0], plain.y
        return partial(mt.fit, mt.Samples(x, (x + y / 9) % (2 * np.pi), "2pi", value_period="2pi"))

    yield "a record", 3000, "rows", lambda n: partial(mt.fit, simulated(n, 24))
    yield "one with three periods", 3000, "rows", lambda n: partial(mt.fit, simulated(n, RECORD))
    yield "1,000 of its forecast intervals", 3000, "rows", forecasting
    yield "covariates and offsets", 3000, "rows", lambda n: partial(mt.fit, with_side_terms(n))
    yield "a value that wraps", 3000, "rows", wrapping
    search = partial(mt.find_period, between=(0.2, 1.2))
    yield "`find_period`", 200, "rows", lambda n: partial(search, *light_curve(n))


def constrained():
    def low_pass(n):
        T = mt.TrigVariable(period=1, degree=n, symmetry="even")
        ripple, stopband = cp.norm_inf(T.over(0, 0.2) - 1), T.over(0.2 + 1 / n, 0.5)
        return lambda: mt.solve(cp.Problem(cp.Minimize(ripple), [cp.abs(stopband) <= 0.01]))

    def clipped(q, count):
        samples = scattered(q, count)
        return samples.with_values(np.maximum(samples.y - 1, 0))

    yield "a filter, with `over`", 20, "coefficients", low_pass
    for q in 1, 2:
        yield f"`limits`, q = {q}", 30, "samples", fitting("smooth", clipped, q, limits=(0, None))


def exports():
    def header(n):
        model = rough(300, q=1).model
        return lambda: model.lookup_table(2 ** round(np.log2(n)), fixed_point=True).c_source("f")

    def dihedrals(n):
        fit = mt.fit(scattered(1, 1000), "least-squares", degree=n + 1)
        return partial(mt.dihedral_terms, fit, "gromacs", energy_unit="kJ/mol")

    yield "a fixed-point C table", 4096, "nodes", header
    yield "`dihedral_terms`", 6, "terms", dihedrals


def on_disk(folder):
    model, picture, output = folder / "model.json", folder / "fit.png", folder / "output.csv"

    def written(*columns):
        rows, path = np.column_stack(columns), folder / "table.csv"
        names = [f"x{j}" for j in range(1, rows.shape[1])]
        np.savetxt(path, rows, "%.8f", ",", header=",".join([*names, "y"]), comments="")
        return path

    def table(n, q=2):
        samples = scattered(q, n)
        return written(samples.x, samples.y)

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

    def of_model(name, *options, q=2):
        return lambda n: command(name, saved(mt.fit(scattered(q, n))), *options)

    def of_table(name, *options):
        return lambda n: command(name, table(n, q=1), "--period", "2pi", *options)

    def solving(n):
        table(n, q=1)
        (problem := folder / "problem.toml").write_text(PROBLEM)
        return command("solve", problem)

    def tide_table(n):
        return command("extrema", saved(mt.fit(simulated(n, RECORD))), "--from", 0, "--to", 8766)

    def grouping(n):
        samples = scattered(1, 100 * n)
        path = written(np.arange(100 * n) % n, samples.x, samples.y)
        return command("fit", path, "--period", "2pi", "--group-by", "x1", "--jobs", 1)

    commands = {
        "plot": of_model("plot", "-o", picture),
        "suggest": of_model("suggest", "-k", 5),
        "coefficients": of_model("coefficients"),
        "roots": of_model("roots", "--level", 1, q=1),
        "lookup": of_model("lookup", "--tolerance", 0.01),
        "network": of_model("network", "-o", folder / "network.json"),
        "series": of_table("series", "--frequencies", "1,2,3"),
        "sweep": of_table("sweep", "--weights", "1,0.1,0.01"),
        "compare": of_table("compare", "--estimators", "smooth,least-squares"),
        "solve": solving,
        "period": lambda n: command("period", written(*light_curve(n)), "--between", "0.2,1.2"),
    }
    for name, prepare in commands.items():
        yield f"`mintorus {name}`", 300, "samples", prepare
    yield "`mintorus extrema`, over a year", 3000, "rows", tide_table
    yield "`mintorus fit --group-by`", 5, "groups", grouping
    yield "`mintorus --help`", None, "", lambda _: command("--help")


def main(wanted=""):
    print_header("feature", "size", "time (s)", "at ten times the size (s)")
    with TemporaryDirectory() as folder:
        groups = (
            in_memory,
            error_bars,
            records,
            constrained,
            exports,
            partial(on_disk, Path(folder)),
        )
        for name, size, unit, prepare in chain.from_iterable(group() for group in groups):
            if not re.search(wanted, name):
                continue
            if "mintorus" not in name:
                prepare(size)()
            times = [f"{timed(prepare(n))[0]:.3f}" for n in ([size, 10 * size] if size else [0])]
            print_row(name, *([f"{size:,} {unit}", *times] if size else ["", *times, ""]))


if __name__ == "__main__":
    main(*sys.argv[1:])
