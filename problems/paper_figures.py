"""Redraw Figures 1 to 3 of Mhaskar and Poggio, and print the errors of Examples 3.1 to 3.3.

python problems/paper_figures.py [FOLDER]
"""

import sys
from functools import cache
from itertools import chain
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import mintorus as mt
from mintorus.cli.output import aligned
from mintorus.files.problem import read_problem

X = -np.pi + 2 * np.pi * np.arange(1024) / 1024
DATA = {
    name: read_problem(Path(__file__).with_name(f"example_3_{number}.toml")).samples()
    for number, name in ((1, "dense"), (2, "non-dense"))
}


def f(x):
    return np.abs(np.cos(x))


def on_grid(count):
    return f(2 * np.pi * np.arange(count) / count)


def aliased(count):
    """The DFT read periodically, as if it knew the frequencies up to count - 1."""
    cosine = 2 * np.fft.fft(on_grid(count)).real / count
    cosine[0] /= 2
    return {"frequencies": np.arange(count), "cosine": cosine, "sine": np.zeros(count)}


KNOWN = {
    "DFT 128": on_grid(128),
    "DFT 128 periodic": aliased(128),
    "DFT 1024": on_grid(1024),
    "exact": f,
}

# The data alone for I; then N and the cutoff for L_N; then n and the coefficients for T#.
TABLE = [
    ("dense",),
    ("dense", 128, "h"),
    ("dense", 128, "h2"),
    ("non-dense",),
    ("non-dense", 128, "h"),
    ("non-dense", 256, "h"),
    ("non-dense", 256, "h2"),
    ("non-dense", 320, "h"),
    ("non-dense", 384, "h"),
    ("dense", 256, "h", 128, "DFT 128"),
    ("dense", 256, "h", 128, "DFT 128 periodic"),
    ("dense", 256, "h", 128, "exact"),
    ("dense", 256, "h", 256, "DFT 1024"),
    ("non-dense", 256, "h", 128, "DFT 128"),
    ("non-dense", 256, "h", 256, "DFT 1024"),
    ("non-dense", 256, "h2", 128, "DFT 128"),
    ("non-dense", 256, "h2", 256, "DFT 1024"),
    ("non-dense", 384, "h", 128, "DFT 128"),
    ("non-dense", 384, "h", 384, "exact"),
]

# Rows of panels, each a line of the table. A minus sign shows the error at the samples instead.
FIGURES = {
    "figure_1.png": [[0, 1]],
    "figure_2.png": [[3, 4, 5]],
    "figure_3.png": [[9, 13, -13], [None, 14, -14], [None, 15, 17]],
}


@cache
def solved(data, N=None, cutoff=None, n=None, known=None):
    """The operator's name, and its fit."""
    if N is None:
        return "I, minimal degree", mt.fit(DATA[data], "minimal-degree", force=True)
    settings = {"degree": N, "cutoff": cutoff, "force": True}
    suffix = "" if cutoff == "h" else f", {cutoff}"
    if n is None:
        return f"L_{N}{suffix}", mt.fit(DATA[data], "kernel", **settings)
    fit = mt.fit(DATA[data], "kernel-fourier", known=KNOWN[known], known_degree=n, **settings)
    return f"T#({n},{N}), {known}{suffix}", fit


def record(case):
    name, fit = solved(*case)
    errors, x = np.abs(f(X) - fit(X)), fit.samples.x
    among = np.clip(X, x.min(), x.max()) == X
    return {
        "data": case[0],
        "operator": name,
        "max_error": f"{errors.max():.4e}",
        "on_data": f"{errors[among].max():.4e}",
        "condition_number": fit.findings["condition_number"] or "singular: errors are rounding",
    }


def draw(panel, line):
    name, fit = solved(*TABLE[abs(line)])
    x = fit.samples.x.ravel()
    if line < 0:
        panel.plot(x / np.pi, 1000 * fit.residuals, ".", markersize=3)
        name += "\nat the samples"
    else:
        panel.axvspan(x.min() / np.pi, x.max() / np.pi, color="0.92")
        panel.plot(X / np.pi, 1000 * (f(X) - fit(X)), linewidth=0.8)
        name += "\nrounding decides" if "force" in fit.settings else f"\n{TABLE[line][0]} samples"
    panel.set_title(name, fontsize=10)
    panel.set(xlabel="x / π", ylabel="1000 (f - fit)")


def main(folder):
    print(aligned([record(case) for case in TABLE], digits=4))
    folder.mkdir(parents=True, exist_ok=True)
    for name, rows in FIGURES.items():
        figure = Figure(figsize=(4.2 * len(rows[0]), 3.1 * len(rows)), layout="constrained")
        for panel, line in zip(figure.subplots(*np.shape(rows)).flat, chain(*rows), strict=True):
            panel.remove() if line is None else draw(panel, line)
        extra = " The last row is not in the paper." if len(rows) > 2 else ""
        figure.supxlabel(f"The samples lie in the shaded range.{extra}", fontsize=10)
        figure.savefig(folder / name, dpi=90)
        print("wrote", folder / name, file=sys.stderr)


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "figures"))
