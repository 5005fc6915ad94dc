"""Sobolev bands beside two cone programs for each point, and slope bands on many samples."""

import time
import tracemalloc

import cvxpy as cp
import numpy as np

import mintorus as mt
from mintorus.certificates.classes.sobolev.representers import gram

TAU = 2 * np.pi
POINTS, PEER_POINTS = 10_000, 5
SOLVERS = sorted({"CLARABEL", "ECOS"} & set(cp.installed_solvers()))


def problem(q, count, noise):
    rng = np.random.default_rng(0)
    x = rng.uniform(0, TAU, (count, q))
    y = np.exp(np.sin(x[:, 0]) * np.cos(x[:, -1])) + rng.uniform(-noise, noise, count)
    data = mt.Samples(x, y, period=TAU)
    return mt.fit(data, "smooth", degree=4), rng


def cone_programs(data, ball, noise, points, solver):
    """The sharp widths, and the seconds for each point: stated afresh, and compiled once.

    Forming and factorising the kernel matrix is not counted.
    """
    count = len(data)
    both = np.vstack([data.x, points])
    kernel = gram(mt.Samples(both, np.zeros(len(both)), period=TAU), ball.order)[0]
    root = np.linalg.cholesky(kernel[:count, :count])
    along = np.linalg.solve(root, kernel[:count, count:])
    rest = np.sqrt(np.maximum(kernel.diagonal()[count:] - (along**2).sum(axis=0), 0))
    directions = [sign * row for row in np.vstack([along, rest]).T for sign in (1, -1)]

    def program(direction):
        u = cp.Variable(count + 1)
        fits = [root @ u[:-1] <= data.y + noise, root @ u[:-1] >= data.y - noise]
        return cp.Problem(cp.Maximize(direction @ u), [cp.norm(u) <= ball.radius, *fits])

    parameter = cp.Parameter(count + 1, value=directions[0])
    compiled = program(parameter)
    compiled.solve(solver=solver)
    times = [time.perf_counter()]
    tops = [program(direction).solve(solver=solver) for direction in directions]
    times.append(time.perf_counter())
    for parameter.value in directions:
        compiled.solve(solver=solver)
    times.append(time.perf_counter())
    return np.reshape(tops, (-1, 2)).sum(axis=1), np.diff(times) / len(points)


def sobolev_row(q, count, order, noise):
    fit, rng = problem(q, count, noise)
    points = rng.uniform(0, TAU, (POINTS, q))
    ball = mt.SobolevBall(order, 1).smallest(fit.samples, noise=noise).scaled(2)
    fit.certify(ball, noise=noise).band(points[:1])  # so that imports are not timed
    start = time.perf_counter()
    lower, upper = fit.certify(ball, noise=noise).band(points)
    ours = time.perf_counter() - start
    runs = [cone_programs(fit.samples, ball, noise, points[:PEER_POINTS], name) for name in SOLVERS]
    afresh, compiled = POINTS * np.min([seconds for _, seconds in runs], axis=0)
    ratio = np.median((upper - lower)[:PEER_POINTS] / runs[0][0])
    return (
        f"| {q} | {count} | {order} | {noise:g} | {ours:.3f} s | {afresh / ours:.0f}x "
        f"| {compiled / ours:.0f}x | {ratio:.2f} |"
    )


def large_row(q, assumed, count=100_000):
    fit, rng = problem(q, count, 1e-4)
    points = rng.uniform(0, TAU, (count, q))
    tracemalloc.start()
    start = time.perf_counter()
    fit.certify(noise=1e-4, **assumed).band(points)
    seconds, peak = time.perf_counter() - start, tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return f"| {q} | {next(iter(assumed))} | {seconds:.2f} s | {peak / 1e6:.0f} MB |"


def main():
    print(f"Sobolev bands at {POINTS:,} points; the peer is timed on {PEER_POINTS} of them.\n")
    print("| q | samples | order | noise | ours | vs cone programs | vs compiled | width / sharp |")
    print("|---|---|---|---|---|---|---|---|")
    for case in [
        (1, 36, 4, 1e-3),
        (1, 100, 2, 1e-2),
        (2, 100, 3, 1e-2),
        (2, 300, 3, 1e-2),
        (2, 150, 4, 5e-2),
    ]:
        print(sobolev_row(*case), flush=True)
    print("\nBands from 100,000 samples at 100,000 points. All pairs would take 80,000 MB.\n")
    print("| q | class | time | memory |\n|---|---|---|---|")
    for q, assumed in [(1, {"slope": 3}), (2, {"slope": 2}), (2, {"w_star": 4})]:
        print(large_row(q, assumed), flush=True)


if __name__ == "__main__":
    main()
