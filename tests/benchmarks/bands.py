"""Bands. Name any of these parts, or none for all.

bounded  Sobolev bands beside two cone programs for each point, and slope bands on many samples
random   widths and times under Gaussian noise, beside a hard bound at the same confidence
trials   how often a 95% band misses a function at the edge of its class
"""

import sys
import time
import tracemalloc

import cvxpy as cp
import numpy as np
from scipy.special import ndtri

import mintorus as mt
from mintorus.certificates.certificate import certify
from mintorus.certificates.classes.sobolev.representers import gram
from mintorus.torus.evaluation import design_matrix
from mintorus.torus.frequencies import Space
from tests.benchmarks.common import print_header, print_row, timed

TAU = 2 * np.pi
POINTS, PEER_POINTS = 10_000, 5
SIGMA, TRIALS = 0.1, 500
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


def bounded():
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


def decaying(q, rng):
    """Amplitudes |k|^-3.2 in one input, and as much smoother as each further input needs."""
    domain = mt.Domain.of(q, TAU)
    modes = Space.of(domain, [400, 30, 10][q - 1]).modes[:-1]
    sizes = np.linalg.norm(modes, axis=1) ** -(2.2 + q)
    phases = np.exp(1j * rng.uniform(0, TAU, len(modes)))
    return mt.TrigPolynomial.from_amplitudes(domain, modes, sizes * phases)


def random_row(q, count):
    rng = np.random.default_rng(count + q)
    f, x = decaying(q, rng), rng.uniform(0, TAU, (count, q))
    data = mt.Samples(x, f(x) + SIGMA * rng.normal(size=count), period=TAU)
    order, cells = min(q + 1, 3), []
    shapes = mt.SobolevBall(order, 1), mt.RmsBound(order, 1), mt.CurvatureBound(1), mt.SlopeBound(1)
    classes = [shape.resized(2 * shape.size_of(f)) for shape in shapes]
    for each in classes:
        seconds, radius = timed(lambda each=each: certify(f, data, each, sigma=SIGMA).radius)
        cells.append(f"{radius:.3g} ({seconds:.2f} s)")
    hard = ""
    if q == 1 and count <= 1000:
        hard = f"{certify(f, data, classes[0], noise=-SIGMA * ndtri(0.025 / count)).radius:.3g}"
    print_row(q, f"{count:,}", *cells, hard)


def random():
    print("\nThe largest 95% half-width at twice the true bound, and the time to prove it.\n")
    print_header("q", "samples", "sobolev", "rms", "curvature", "slope", "sobolev, by `noise`")
    for case in (1, 1000), (1, 10**5), (1, 10**6), (2, 1000), (2, 10**5), (3, 10**5):
        random_row(*case)


def worst_member(ball, x, point):
    """The member whose value at `point` the centre of the band misses most."""
    domain, space = mt.Domain.of(1, TAU), Space.of(mt.Domain.of(1, TAU), 2000)
    zero = mt.TrigPolynomial(domain, space, np.zeros(space.size))
    impulses = (mt.Samples(x, SIGMA * y, period=TAU) for y in np.eye(len(x)))
    weights = [certify(zero, each, ball, sigma=SIGMA).centre(point) / SIGMA for each in impulses]
    missed = np.r_[1, np.negative(weights)] @ design_matrix(space, np.r_[point, x][:, None])
    f = mt.TrigPolynomial(domain, space, missed * ball.variances(space))
    return f * (ball.radius / ball.size_of(f))


def trials():
    print(f"\nThe share of {TRIALS} experiments, on 100 samples, in which a 95% bound fails.\n")
    print_header("class", "function", "the band, anywhere", "`band_of` the hardest point")
    rng, z, ball = np.random.default_rng(0), np.linspace(0, TAU, 721), mt.SobolevBall(2, 3)
    x = rng.uniform(0, TAU, 100)
    wave = mt.TrigPolynomial.from_amplitudes(mt.Domain.of(1, TAU), np.array([[5]]), np.ones(1))
    for model_class, name, f, point in [
        (ball, "the worst member for one point", worst_member(ball, x, np.pi), np.pi),
        (
            mt.CurvatureBound(1),
            "parabolas",
            lambda t: (t - np.pi) * (np.pi - abs(t - np.pi)) / 2,
            1.5 * np.pi,
        ),
        (mt.SlopeBound(1), "a triangle wave", lambda t: abs(t - np.pi), np.pi),
        (mt.DegreeBound(9), "any", wave, np.pi),
    ]:
        failures = np.zeros(2)
        for _ in range(TRIALS):
            data = mt.Samples(x, f(x) + SIGMA * rng.normal(size=len(x)), period=TAU)
            cert = certify(wave, data, model_class, sigma=SIGMA)
            bands = (cert.band(z), f(z)), (cert.band_of(mt.Values(point)), f(point))
            failures += [np.any((truth < low) | (high < truth)) for (low, high), truth in bands]
        print_row(model_class.setting, name, *(f"{each:.1%}" for each in failures / TRIALS))


if __name__ == "__main__":
    for part in sys.argv[1:] or ("bounded", "random", "trials"):
        {"bounded": bounded, "random": random, "trials": trials}[part]()
