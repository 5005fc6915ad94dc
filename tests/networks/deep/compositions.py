"""Random smooth compositions on any graph, in plain NumPy."""

from itertools import product

import numpy as np

import mintorus as mt

PAIR = {"u": [0, 1], "v": [2, 3], "out": ["u", "v"]}
TREE = {
    **{"a": [0, 1], "b": [2, 3], "c": [4, 5], "d": [6, 7]},
    **{"u": ["a", "b"], "v": ["c", "d"], "out": ["u", "v"]},
}
# (4.2) of the paper, with the inputs counted from 0.
NINE = {
    **{"h10": [0, 1, 2], "h11": [3, 4], "h12": [5, 6, 7, 8]},
    **{"h13": ["h10", "h11"], "h14": ["h10", "h11"], "h15": ["h11", "h12"], "h16": ["h12"]},
    **{"h17": ["h13", "h14", "h16"], "h18": ["h15", "h16"], "h19": ["h17", "h18"]},
}


def polynomial(rng, q, degree):
    """A member of H_degree whose amplitudes fall as 1 / (1 + |k|^2)."""
    box = product(range(-degree, degree + 1), repeat=q)
    modes = np.array([k for k in box if np.dot(k, k) < degree**2 and k > (0,) * q])
    amplitudes = rng.normal(size=len(modes)) + 1j * rng.normal(size=len(modes))
    amplitudes /= 1 + (modes**2).sum(axis=1)
    return lambda z: (np.exp(1j * z @ modes.T) @ amplitudes).real


def plane_waves(rng, q, frequency):
    """A smooth function that is neither periodic nor a polynomial."""
    directions, phases = frequency * rng.normal(size=(q, 12)), rng.uniform(0, 2 * np.pi, 12)
    sizes = rng.normal(size=12)
    return lambda z: np.cos(z @ directions + phases) @ sizes


def modulated_waves(rng, q):
    """A smooth periodic function with infinitely many frequencies."""
    waves = []
    for _ in range(q + 1):
        k, inner = np.zeros(q), np.eye(q)[rng.integers(q)]
        k[rng.choice(q, min(q, 2), replace=False)] = [1, rng.integers(-1, 2)][:q]
        waves.append((k, inner, rng.normal(), *rng.uniform(0, 2 * np.pi, 2)))
    return lambda z: sum(
        size * np.sin(z @ k + phase + 0.7 * np.cos(z @ inner + shift))
        for k, inner, size, phase, shift in waves
    )


class Composition:
    """A function of unit variance on `graph`, whose nodes list their children first.

    In the family "polynomial", sources are in H_4 (H_3 past two inputs) and other nodes in H_3. In
    "analytic", no node is a polynomial. Every hidden node's values span about pi. `gentle` lowers
    the frequencies of the nodes above the sources, whose steepness multiplies in a deep graph.
    """

    def __init__(self, graph, seed, family="polynomial", gentle=False):
        rng = np.random.default_rng(seed)
        self.graph, self.parts = graph, {}
        self.q = 1 + max(a for listed in graph.values() for a in listed if isinstance(a, int))
        values = dict(enumerate(self.points(4000, rng).T))
        for name, arguments in graph.items():
            q, source = len(arguments), any(isinstance(a, int) for a in arguments)
            if family == "polynomial":
                g = polynomial(rng, q, (4 if q < 3 else 3) if source else (2 if gentle else 3))
            else:
                g = modulated_waves(rng, q) if source else plane_waves(rng, q, 1.2 - 0.5 * gentle)
            raw = g(np.column_stack([values[a] for a in arguments]))
            centre, scale = (raw.max() + raw.min()) / 2, np.ptp(raw) / np.pi
            if name == list(graph)[-1]:
                centre, scale = raw.mean(), raw.std()
            self.parts[name] = lambda z, g=g, centre=centre, scale=scale: (g(z) - centre) / scale
            values[name] = (raw - centre) / scale

    def __call__(self, x):
        values = dict(enumerate(x.T))
        for name, arguments in self.graph.items():
            values[name] = self.parts[name](np.column_stack([values[a] for a in arguments]))
        return values[name]

    def points(self, count, seed):
        return np.random.default_rng(seed).uniform(0, 2 * np.pi, (count, self.q))

    def samples(self, count, seed=0, noise=0.0):
        rng = np.random.default_rng(seed)
        x = self.points(count, rng)
        return mt.Samples(x, self(x) + rng.uniform(-noise, noise, count), period="2pi")

    def largest_error(self, fit, count=5000):
        x = self.points(count, seed=987654321)
        return float(np.abs(fit(x) - self(x)).max())
