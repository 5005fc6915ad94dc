"""Whether the period search's error bars, probabilities and false alarms mean what they say.

python -m tests.benchmarks.period_calibration [RECORDS]
"""

import sys

import numpy as np
from scipy.signal import lfilter

import mintorus as mt
from tests.benchmarks.common import print_header, print_row

BETWEEN = (0.3, 20)
SHAPES = {
    "sinusoid": lambda phase: np.sin(2 * np.pi * phase),
    "smooth peak": lambda phase: np.exp(1.5 * np.sin(2 * np.pi * phase)),
    "sawtooth": lambda phase: np.interp(phase % 1, [0, 0.15, 1], [0, 1, 0]),
    "narrow dip": lambda phase: -np.exp(-(((phase % 1 - 0.5) / 0.04) ** 2)),
    "square wave": lambda phase: 1.0 * (phase % 1 < 0.3),
    "equal dips": lambda phase: -np.exp(-(((phase % 0.5 - 0.25) / 0.06) ** 2)),
    "modulated": lambda phase: (
        (1 + 0.3 * np.cos(phase / 3)) * (SHAPES["sawtooth"](phase + 0.06 * np.sin(phase / 3)) - 0.5)
    ),
    "deeply modulated": lambda phase: (
        (1 + 0.4 * np.cos(phase / 5)) * np.sin(2 * np.pi * (phase + 0.1 * np.sin(phase / 5 + 1)))
    ),
}
NOISES = {
    "normal": lambda rng, t: rng.normal(size=len(t)),
    "Student's t, 2": lambda rng, t: rng.standard_t(2, len(t)),
    "correlated, 0.7": lambda rng, t: lfilter([1], [1, -0.7], rng.normal(size=len(t))),
    "random walk": lambda rng, t: rng.normal(size=len(t)).cumsum(),
    "with a trend": lambda rng, t: rng.normal(size=len(t)) + 10 * (t / t[-1]) ** 2,
}


def times(rng):
    """25 to 200 rows, at random or on some nights."""
    count = int(25 * 8 ** rng.random())
    if rng.random() < 0.5:
        return np.sort(rng.uniform(0, 400, count))
    return np.sort(rng.choice(400, count, replace=False) + rng.normal(0, 0.05, count))


def signal_trial(shape, seed):
    """A signal of 5 to 50 standard errors: its probability, whether it is right, its z-score.

    Then whether it is detected at half the true period, and the probability of its double if a
    note says that the data cannot tell the two apart.
    """
    rng = np.random.default_rng(seed)
    t, period = times(rng), BETWEEN[0] * (BETWEEN[1] / BETWEEN[0]) ** rng.random()
    size = 5 * 10 ** rng.random() / np.sqrt(len(t)) / shape(np.linspace(0, 1, 1000)).std()
    y = size * shape(t / period + rng.random()) + rng.normal(size=len(t))
    found = mt.find_period(t, y, BETWEEN)
    right = abs(1 / found.period - 1 / period) * np.ptp(t) < 0.5
    half = abs(0.5 / found.period - 1 / period) * np.ptp(t) < 0.5 and found.false_alarm <= 0.01
    noted = any("its double" in note for note in found.notes)
    double = noted * sum(c.probability for c in found.candidates if c.relation == "double")
    return found.probability, right, (found.period - period) / found.standard_error, half, double


def main(records):
    print_header("shape", "right", "mean probability", "95% interval covers", "half", "and no note")
    tables = []
    for j, (name, shape) in enumerate(SHAPES.items()):
        tables.append(np.array([signal_trial(shape, [j, seed]) for seed in range(records)]).T)
        chance, right, z, half, double = tables[-1]
        covered = np.mean(np.abs(z[right > 0]) < 1.96)
        shares = right.mean(), chance.mean(), covered, half.mean(), np.mean(half * (double == 0))
        print_row(name, *(f"{each:.0%}" for each in shares))
    print()
    print_header("probability", "records", "its mean", "right")
    chance, right, _, half, double = np.hstack(tables)
    chance, right = chance + double, right + half * (double > 0)  # a noted pair is one answer
    for low, high in (0, 0.2), (0.2, 0.6), (0.6, 0.9), (0.9, 0.99), (0.99, 1):
        part = (chance >= low) & (chance.clip(max=1) <= high)
        means = (f"{each[part].mean():.1%}" for each in (chance, right))
        print_row(f"{low} to {high}", part.sum(), *means)
    print()
    print_header("noise alone", "false alarm under 0.05", "under 0.01")
    for j, (name, noise) in enumerate(NOISES.items()):
        alarms = np.empty(records)
        for seed in range(records):
            t = times(rng := np.random.default_rng([j, seed, 1]))
            alarms[seed] = mt.find_period(t, noise(rng, t), BETWEEN).false_alarm
        print_row(name, *(f"{np.mean(alarms < level):.1%}" for level in (0.05, 0.01)))


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 400)
