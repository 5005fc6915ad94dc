"""Write encoder.csv and tide.csv, which are both simulated."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.signal import lfilter

FOLDER = Path(__file__).parent
ENCODER = {1: (12, 0.4), 2: (5, 2.1), 4: (1.5, 1.0)}  # harmonic: counts, and phase in radians
BACKLASH = 3  # counts between the two directions
M2, S2, K1 = 12.4206012, 12, 23.9344697  # hours
TIDE = {M2: (150, 0.5), S2: (45, 1.6), K1: (12, 3.0), M2 / 2: (11, 2.2)}  # period: cm, and phase

rng = np.random.default_rng(0)

turn = np.arange(0, 360, 3)
shaft, sweep = np.r_[turn, turn[::-1]], np.repeat(["up", "down"], len(turn))
error = sum(size * np.cos(k * np.radians(shaft) - phase) for k, (size, phase) in ENCODER.items())
error += BACKLASH * (sweep == "down") + rng.normal(0, 0.5, len(shaft))
counts = np.rint(900 + 4096 * shaft / 360 + error).astype(int) % 4096
table = pd.DataFrame({"shaft_deg": shaft, "counts": counts, "sweep": sweep})
table.to_csv(FOLDER / "encoder.csv", index=False)

hours = np.arange(24 * 31)
level = sum(size * np.cos(2 * np.pi * hours / P - phase) for P, (size, phase) in TIDE.items())
level += lfilter([3], [1, -0.9], rng.normal(size=len(hours)))  # the weather
times = pd.date_range("2024-01-01", periods=len(hours), freq="h").strftime("%Y-%m-%d %H:%M")
table = pd.DataFrame({"time": times, "level_cm": np.rint(level).astype(int)})
table.to_csv(FOLDER / "tide.csv", index=False)
