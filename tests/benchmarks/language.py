"""Six convex fits on the torus solver, beside the general solvers on the dense statement.

Each peer runs in a process of its own, and is stopped once it is slower than the fastest so far.
A peer counts if its objective is within 1e-6 of ours. Name problems or peers to run only those.
"""

import itertools
import sys

import cvxpy as cp
import numpy as np

import mintorus as mt
from tests.benchmarks.common import print_header, print_row, scattered, target, timed
from tests.benchmarks.solver import isolated

DEGREE, COUNT = 16, 2000
PEERS = [
    ("SCS", {"eps": 1e-6}),
    ("CLARABEL", {}),
    ("OSQP", {"eps_abs": 1e-7, "eps_rel": 1e-7, "max_iter": 10**6}),
    ("HIGHS", {"highs_options": {"solver": "ipm", "run_crossover": "off"}}),
    ("ECOS", {}),
]
LONGEST = 300  # seconds


class Dense:
    """What the problems ask of a TrigVariable, from dense matrices and nothing of this package."""

    def __init__(self):
        lattice = itertools.product(range(1 - DEGREE, DEGREE), repeat=2)
        self.k = np.array([k for k in lattice if np.dot(k, k) < DEGREE**2 and k > (0, 0)])
        self.coefficients = cp.Variable(2 * len(self.k) + 1)

    def __call__(self, x):
        phases = x @ self.k.T
        return np.hstack([np.cos(phases), np.sin(phases), np.ones((len(x), 1))]) @ self.coefficients

    def slopes(self):
        axis = 2 * np.pi * np.arange(3 * DEGREE) / (3 * DEGREE)
        phases = np.array(list(itertools.product(axis, repeat=2))) @ self.k.T
        waves = self.coefficients[:-1]
        return [np.hstack([-np.sin(phases) * k, np.cos(phases) * k]) @ waves for k in self.k.T]

    def sobolev_norm(self, order):
        weights = np.append(np.tile((1 + (self.k**2).sum(axis=1)) ** order / 2, 2), 1)
        return cp.norm(cp.multiply(np.sqrt(weights), self.coefficients))


class Structured(mt.TrigVariable):
    def __init__(self):
        super().__init__(period=["2pi", "2pi"], degree=DEGREE)

    def slopes(self):
        return [self.derivative(j).on_grid() for j in (0, 1)]


def data(seed=0):
    """Points, values with noise and 5% wild rows, and counts."""
    x, rng = scattered(2, COUNT, seed).x, np.random.default_rng(seed + 1)
    y = target(x) + rng.normal(0, 0.05, COUNT) + rng.normal(size=COUNT) * (rng.random(COUNT) < 0.05)
    return x, y, rng.poisson(np.exp(target(x)))


def ridge(T):
    return cp.square(T.sobolev_norm(2))


def quantile(error, level=0.9):
    return cp.sum(cp.maximum(level * error, (level - 1) * error))


def total_variation(T):
    return cp.sum(cp.norm(cp.vstack(T.slopes()), axis=0))


def poisson(log_rate, counts):
    return cp.sum(cp.exp(log_rate)) - counts @ log_rate


PROBLEMS = {
    "1-norm": lambda T, x, y, n: cp.norm1(T(x) - y) + T.sobolev_norm(2),
    "Huber": lambda T, x, y, n: cp.sum(cp.huber(T(x) - y, 0.1)) + 0.01 * ridge(T),
    "quantile": lambda T, x, y, n: quantile(y - T(x)) + 0.1 * ridge(T),
    "lasso": lambda T, x, y, n: cp.sum_squares(T(x) - y) + 10 * cp.norm1(T.coefficients[:-1]),
    "total variation": lambda T, x, y, n: cp.sum_squares(T(x) - y) + 0.05 * total_variation(T),
    "Poisson": lambda T, x, y, n: poisson(T(x), n) + 0.1 * ridge(T),
}


def statement(name, T, seed=0):
    return cp.Problem(cp.Minimize(PROBLEMS[name](T, *data(seed))))


def ours(name):
    result = mt.solve(statement(name, Structured()))
    assert (result.solver, result.status) == ("torus", "optimal")
    return result.objective


def peer(name, solver, options):
    return statement(name, Dense()).solve(solver=solver, **options)


def spellings():
    """R_N as the estimator states it, and with explicit epigraph variables."""
    samples = scattered(2, COUNT)

    def epigraph():
        T, t, heights = mt.TrigVariable(samples, DEGREE), cp.Variable(COUNT), cp.Variable(2)
        limits = [t >= cp.abs(T(samples.x) - samples.y)]
        limits += [heights[j] >= cp.abs(T.derivative(j).on_grid()) for j in (0, 1)]
        return mt.solve(cp.Problem(cp.Minimize(cp.max(t) + cp.sum(heights) / DEGREE), limits))

    built_in = timed(lambda: mt.fit(samples, "regularized", degree=DEGREE), 5)[0]
    spelled = timed(epigraph, 5)[0]
    print(f"\nR_N: {built_in * 1e3:.0f} ms built in, {spelled * 1e3:.0f} ms by epigraphs")


def sweeps():
    """Twenty values of a weight: each as a new problem, and as a Parameter of one problem."""
    (x, y, counts), clean = data(), scattered(2, COUNT)
    objectives = {
        "1-norm": lambda T, w: cp.norm1(T(x) - y) + w * T.sobolev_norm(2),
        "Huber": lambda T, w: cp.sum(cp.huber(T(x) - y, 0.1)) + 0.01 * w * ridge(T),
        "lasso": lambda T, w: cp.sum_squares(T(x) - y) + 10 * w * cp.norm1(T.coefficients[:-1]),
        "Poisson": lambda T, w: poisson(T(x), counts) + 0.1 * w * ridge(T),
        "total variation": lambda T, w: cp.sum_squares(T(x) - y) + 0.05 * w * total_variation(T),
        "two 1-norms, an LP": lambda T, w: cp.norm1(T(x) - y) + 10 * w * cp.norm1(T.coefficients),
        "R_N, an LP": lambda T, w: cp.norm_inf(T(clean.x) - clean.y) + w * T.w_star_norm() / DEGREE,
    }
    weights = np.geomspace(3, 0.3, 20)
    print()
    print_header("sweep of 20", "separately", "by a Parameter", "ratio")
    for name, objective in objectives.items():

        def separately(objective=objective):
            problems = (cp.Problem(cp.Minimize(objective(Structured(), w))) for w in weights)
            return [mt.solve(problem).objective for problem in problems]

        def together(objective=objective):
            weight = cp.Parameter(nonneg=True)
            problem = cp.Problem(cp.Minimize(objective(Structured(), weight)))
            return [mt.solve(problem).objective for weight.value in weights]

        (cold, first), (warm, second) = timed(separately), timed(together)
        np.testing.assert_allclose(first, second, rtol=1e-6)
        print_row(name, f"{cold:.2f} s", f"{warm:.2f} s", f"{cold / warm:.1f}x")


def main(names):
    ours("lasso")  # imports are not timed
    print_header("problem", "torus", "fastest peer", "ratio", "objectives differ by")
    ratios = []
    peers = [each for each in PEERS if each[0] in names] or PEERS
    names = [name for name in names if name in PROBLEMS]
    for name in names or PROBLEMS:
        seconds, optimum = timed(lambda name=name: ours(name), 5)
        best, label, difference = LONGEST, "none", np.nan
        for solver, options in peers:
            found = isolated(peer, name, solver, options, limit=best)
            print(name, solver, options, found, file=sys.stderr)
            if found and found[0] < best and abs(found[1] / optimum - 1) <= 1e-6:
                best, label, difference = found[0], solver, abs(found[1] / optimum - 1)
        ratios.append(best / seconds)
        times = f"{seconds * 1e3:.0f} ms", f"{best:.1f} s ({label})"
        print_row(name, *times, f"{ratios[-1]:.0f}x", f"{difference:.0e}")
    print_row("geometric mean", "", "", f"{np.exp(np.mean(np.log(ratios))):.0f}x", "")
    if not names:
        spellings()
        sweeps()


if __name__ == "__main__":
    main(sys.argv[1:])
