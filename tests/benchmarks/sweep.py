"""A sweep of the penalised estimator, against the textbook statement solved for each weight."""

from time import perf_counter

import cvxpy as cp
import numpy as np

import mintorus as mt
from mintorus.torus.evaluation import design_matrix

WEIGHTS = np.logspace(0, -3, 20)
TEXTBOOK_WEIGHTS = slice(None, None, 7)  # it is timed on these, and scaled to all
CASES = [(1, 64, 40), (2, 16, 300)]  # inputs, degree, samples


def textbook(samples, space, weight):
    c, roots = cp.Variable(space.size), mt.SobolevBall(2, 1).variances(space) ** -0.5
    misfit = cp.norm(design_matrix(space, samples.angles) @ c - samples.y)
    problem = cp.Problem(cp.Minimize(misfit + weight * cp.norm(cp.multiply(roots, c))))
    return problem.solve(solver="CLARABEL")


def main():
    print("| q, N, M | sweep of 20 | separate fits | CVXPY and Clarabel | objectives differ by |")
    print("|---|---|---|---|---|")
    for q, degree, count in CASES:
        rng = np.random.default_rng(0)
        x = rng.uniform(0, 2 * np.pi, (count, q))
        y = np.exp(np.sin(x[:, 0]) * np.cos(x[:, -1])) + rng.uniform(-0.01, 0.01, count)
        samples, options = mt.Samples(x, y, period=2 * np.pi), {"degree": degree, "order": 2}
        mt.fit(samples, "penalized", **options)  # pays for the imports

        start = perf_counter()
        fits = mt.sweep(samples, WEIGHTS, **options)
        swept = perf_counter()
        for weight in WEIGHTS:
            mt.fit(samples, "penalized", weight=weight, **options)
        separate = perf_counter()
        space = fits[0].polynomial.space
        theirs = np.array([textbook(samples, space, w) for w in WEIGHTS[TEXTBOOK_WEIGHTS]])
        general = (perf_counter() - separate) * len(WEIGHTS) / len(theirs)
        differ = np.abs(theirs / [fit.objective for fit in fits[TEXTBOOK_WEIGHTS]] - 1).max()
        print(
            f"| {q}, {degree}, {count} | {swept - start:.3f} s | {separate - swept:.3f} s "
            f"| {general:.2f} s | {differ:.0e} |"
        )


if __name__ == "__main__":
    main()
