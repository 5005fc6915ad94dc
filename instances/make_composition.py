"""Write samples of a known composition, sin(u + sin v), of two functions of two angles each."""

from pathlib import Path

import numpy as np

if __name__ == "__main__":
    x = np.random.default_rng(0).uniform(0, 360, (400, 4)).round(2)
    a, b, c, d = np.radians(x).T
    u, v = np.sin(a) * np.cos(b), np.sin(c + 0.7 * np.cos(d))
    np.savetxt(
        Path(__file__).with_name("composition.csv"),
        np.column_stack([x, np.sin(u + np.sin(v))]),
        fmt=["%.2f"] * 4 + ["%.9f"],
        delimiter=",",
        header="a,b,c,d,y",
        comments="",
    )
