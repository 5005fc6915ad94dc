"""Write star.csv: a simulated pulsating star of period 0.5668312 days, seen in two bands."""

from pathlib import Path

import numpy as np
import pandas as pd

PERIOD, ROWS = 0.5668312, 120

rng = np.random.default_rng(0)
mjd = 60000 + np.sort(rng.choice(1000, ROWS, replace=False)) + rng.normal(0.3, 0.05, ROWS)
band = rng.choice(["g", "r"], ROWS)
shape = sum(np.sin(2 * np.pi * k * mjd / PERIOD) * 0.55**k / k**0.5 for k in range(1, 7))
err = rng.uniform(0.02, 0.05, ROWS)
mag = np.where(band == "g", 16.2 - 0.7 * shape, 15.9 - 0.5 * shape) + err * rng.normal(size=ROWS)
table = pd.DataFrame({"mjd": mjd.round(5), "mag": mag.round(3), "err": err.round(3), "band": band})
table.to_csv(Path(__file__).with_name("star.csv"), index=False)
