"""The default fit on seeded functions of one input, beside the best of three peers in hindsight.

    python -m tests.benchmarks.known_functions [--seed 2] [--cases 336] [--kind jumping] [--each]

Seeds 0 and 1 served to design the method, and 2 only to score it. The peers are a Matern process,
a periodic cubic spline and straight lines. Errors are RMS, in units of the function's standard
deviation, and are floored at 1e-4. The peers' are kept in a temporary file between runs.
"""

import argparse
import itertools
import time
from typing import NamedTuple

import numpy as np
from scipy.stats import gmean

import mintorus as mt
from tests.benchmarks.common import print_header, print_row, remembered
from tests.benchmarks.peers import gaussian_process, spline, straight_lines

TAU = 2 * np.pi
FLOOR = 1e-4
POINTS = (np.arange(500) + 0.37) * TAU / 500


def waves(k, amplitudes, rng):
    phases = rng.uniform(0, TAU, len(k))
    return lambda x: np.cos(np.multiply.outer(x, k) + phases) @ amplitudes


def background(rng):
    return waves(np.arange(1, 4), rng.normal(size=3) / [2, 4, 8], rng)


def analytic(rng):
    inner, a = waves(np.arange(1, 3), rng.normal(size=2) * [0.8, 0.4], rng), rng.uniform(1.2, 2)
    outer = [np.exp, np.tanh, lambda u: 1 / (a + np.sin(2 * u)), lambda u: np.sin(2 * u)]
    chosen = outer[rng.integers(4)]
    return lambda x: chosen(inner(x))


def short_series(rng):
    k = rng.choice(np.arange(1, rng.choice([6, 10])), rng.integers(2, 5), replace=False)
    return waves(k, rng.uniform(0.2, 1, len(k)), rng)


def rough(rng):
    k = np.arange(1, 300)
    return waves(k, rng.rayleigh(size=len(k)) * k ** -rng.uniform(1.2, 3), rng)


def kinked(rng):
    rest, p = background(rng), rng.uniform(0, TAU)
    shapes = [
        lambda u: abs(np.cos(u)),
        lambda u: abs(np.sin(u / 2)),
        lambda u: np.maximum(np.sin(u), 0.3),
    ]
    shapes.append(lambda u: abs(np.sin(u) + 0.4 * np.cos(2 * u + 1)))
    chosen, share = shapes[rng.integers(4)], rng.choice([0, 0.5])
    return lambda x: chosen(x - p) + share * rest(x)


def jumping(rng):
    rest, p, width = background(rng), rng.uniform(0, TAU), rng.uniform(1, np.pi)
    shapes = [lambda u: u % TAU / np.pi, lambda u: 1.5 * (u % TAU < width)]
    shapes += [lambda u: np.tanh(8 * np.sin(u)), lambda u: np.exp(-(u % TAU))]
    chosen, share = shapes[rng.integers(4)], rng.choice([0.2, 1])
    return lambda x: chosen(x - p) + share * rest(x)


def peaked(rng):
    rest, p, width = background(rng), rng.uniform(0, TAU), rng.uniform(0.08, 0.3)
    shapes = [
        lambda u: np.exp(-u),
        lambda u: 1 / (1 + 2 * u),
        lambda u: 1 / np.cosh(np.sqrt(2 * u)),
    ]
    chosen, share = shapes[rng.integers(3)], rng.choice([0, 0.5])
    return lambda x: chosen((1 - np.cos(x - p)) / width**2) + share * rest(x)


def nearly_symmetric(rng):
    base, rest, p = analytic(rng), background(rng), rng.choice([0, rng.uniform(0, TAU)])
    shapes = [lambda u: base(u) + base(-u), lambda u: base(u) - base(-u), lambda u: base(2 * u)]
    chosen, share = shapes[rng.integers(3)], rng.choice([0, 0.003, 0.05])
    return lambda x: chosen(x - p) + share * rest(x)


KINDS = [analytic, short_series, rough, kinked, jumping, peaked, nearly_symmetric]
DESIGNS, NOISES = ["grid", "random", "gap"], ["clean", "rounded", "0.01", "0.1"]


class Case(NamedTuple):
    name: str
    kind: str
    design: str
    noise: str
    samples: mt.Samples
    truth: np.ndarray


def observed(values, noise, rng):
    y = values + (float(noise) if noise[0] == "0" else 0) * rng.normal(size=len(values))
    return y.round(3) if noise == "rounded" else y


def cases(seed, count):
    settings = itertools.cycle(itertools.product(NOISES, DESIGNS, KINDS))
    for number, (noise, design, kind) in zip(range(count), settings, strict=False):
        rng = np.random.default_rng([seed, number])
        f, size = kind(rng), rng.choice([12, 18, 24, 36, 60, 100, 200])
        x = rng.uniform(0, TAU * (0.8 if design == "gap" else 1), size) + rng.uniform(0, TAU)
        x = np.arange(size) * TAU / size if design == "grid" else x
        scale = f(POINTS).std()
        samples = mt.Samples(x, observed(f(x) / scale, noise, rng), TAU)
        yield Case(f"{seed}.{number}", kind.__name__, design, noise, samples, f(POINTS) / scale)


def error(model, case):
    return max(float(np.sqrt(np.mean((model(POINTS) - case.truth) ** 2))), FLOOR)


def best_peer(case):
    def least():
        peers = gaussian_process(case.samples, (1.0, 0.2)), spline(case.samples)
        return min(error(each, case) for each in (*peers, straight_lines(case.samples)))

    return remembered(f"{case.name} {case.samples.y.sum():.9g}", least)


def coverage(band, values):
    return np.mean((band[0] <= values) & (values <= band[1]))


def measure(case):
    start = time.process_time()
    fit = mt.fit(case.samples)
    seconds, rng = time.process_time() - start, np.random.default_rng(0)
    return case._asdict() | {
        "ratio": error(fit, case) / best_peer(case),
        "curve": coverage(fit.confidence_interval(POINTS), case.truth),
        "new": coverage(fit.prediction_interval(POINTS), observed(case.truth, case.noise, rng)),
        "seconds": seconds,
    }


def summarize(name, rows):
    """The coverages are those of the cases without a gap, unless there are no others."""
    ratios = np.array([row["ratio"] for row in rows])
    whole = [row for row in rows if row["design"] != "gap"] or rows
    curve, new = (np.array([row[key] for row in whole]) for key in ("curve", "new"))
    shares = [ratios > 2, new, new < 0.8, new < 0.5, curve, curve < 0.8]
    time = f"{1000 * np.median([row['seconds'] for row in rows]):.0f}"
    print_row(name, len(rows), f"{gmean(ratios):.2f}", *(f"{s.mean():.1%}" for s in shares), time)


def main(seed, count, kinds, each):
    rows = []
    for case in (case for case in cases(seed, count) if not kinds or case.kind in kinds):
        rows.append(measure(case))
        if each:
            figures = (f"{rows[-1][key]:.2f}" for key in ("ratio", "new", "curve", "seconds"))
            print(*case[:4], len(case.samples), *figures)
    titles = ["error / peer's", "above 2", "new values covered", "under 80%", "under 50%"]
    print_header("cases", "count", *titles, "curve covered", "under 80%", "median ms")
    for key in "kind", "design", "noise":
        for value in dict.fromkeys(row[key] for row in rows):
            summarize(value.replace("_", " "), [row for row in rows if row[key] == value])
    summarize("all", rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=2)
    parser.add_argument("--cases", type=int, default=336)
    parser.add_argument("--kind", action="append")
    parser.add_argument("--each", action="store_true")
    main(*vars(parser.parse_args()).values())
