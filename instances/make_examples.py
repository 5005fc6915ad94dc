"""Write the samples of |cos x| in Mhaskar and Poggio's Examples 3.1 and 3.2."""

from pathlib import Path

import numpy as np

COUNT = 128
STEPS = np.arange(COUNT) / COUNT
POINTS = {
    "example_3_1.csv": -np.pi + 2 * np.pi * STEPS,
    "example_3_2.csv": np.pi / 4 + np.pi / 2 * STEPS,
}

if __name__ == "__main__":
    for name, x in POINTS.items():
        rows = [f"{point!r},{abs(np.cos(point)).item()!r}\n" for point in x.tolist()]
        Path(__file__).with_name(name).write_text("".join(["x,y\n", *rows]))
