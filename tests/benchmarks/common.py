"""What the benchmarks share: the test problem, a clock, and a table."""

import json
import tempfile
import time
from pathlib import Path

import numpy as np

import mintorus as mt


def target(x):
    if x.shape[1] == 1:
        return np.exp(np.sin(x[:, 0])) + 0.3 * np.cos(3 * x[:, 0] + 1)
    return np.exp(np.sin(x[:, 0]) * np.cos(x[:, 1])) + 0.3 * np.cos(x.sum(axis=1) + 1)


def scattered(q, count, seed=0, noise=0.01):
    """Uniform points on the torus, with uniform noise."""
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, 2 * np.pi, (count, q))
    return mt.Samples(x, target(x) + rng.uniform(-noise, noise, count), period="2pi")


def timed(work, repeats=1):
    """The median wall-clock time of `work()`, and its result."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return float(np.median(times)), result


def remembered(key, compute):
    """A slow peer's error, which a temporary file keeps between runs. Never for a timing."""
    path = Path(tempfile.gettempdir()) / "mintorus-peer-errors.json"
    kept = json.loads(path.read_text()) if path.exists() else {}
    if key not in kept:
        kept[key] = compute()
        path.write_text(json.dumps(kept))
    return kept[key]


def print_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*cells):
    print_row(*cells)
    print_row(*["---"] * len(cells))
