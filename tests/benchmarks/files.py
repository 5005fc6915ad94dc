"""Reading, saving, loading and start-up, beside the plain library call for each job."""

import pickle
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import mintorus as mt
from mintorus.cli.output import write_csv
from tests.benchmarks.common import print_header, print_row, timed

ROWS = 1_000_000


def python(*arguments):
    return lambda: subprocess.run([sys.executable, *arguments], check=True, capture_output=True)


def jobs(folder):
    """(job, ours, the peer's name, the peer)"""
    x = np.random.default_rng(0).uniform(0, 360, (ROWS, 2))
    frame = pd.DataFrame({"phi": x[:, 0], "psi": x[:, 1], "energy": np.cos(np.radians(x)).sum(1)})
    clean, european, model = folder / "clean.csv", folder / "european.csv", folder / "model.json"
    frame.to_csv(clean, index=False, float_format="%.8f")
    european.write_text(clean.read_text().replace(",", ";").replace(".", ","))
    dated, times = folder / "dated.csv", pd.date_range("2000-01-01", periods=ROWS, freq="601s")
    frame.assign(phi=times).to_csv(dated, index=False, float_format="%.8f")
    samples = mt.Samples(x, frame.energy, 360)
    small = mt.fit(samples.take(slice(50)), "regularized", degree=4)
    small.save(folder / "small.json")
    large = mt.Fit(small.model, samples, "custom", status="constructed")
    arrays = folder / "arrays.pickle"
    return [
        (
            "read a CSV file",
            lambda: mt.read_samples(clean, [360, 360]),
            "pandas",
            lambda: pd.read_csv(clean),
        ),
        (
            "read one with decimal commas",
            lambda: mt.read_samples(european, [360, 360]),
            "pandas, told the layout",
            lambda: pd.read_csv(european, sep=";", decimal=","),
        ),
        (
            "read one with dates",
            lambda: mt.read_samples(dated, ["1d", 360]),
            "pandas, told the column",
            lambda: pd.read_csv(dated, parse_dates=["phi"]),
        ),
        (
            "write a CSV file",
            lambda: write_csv(list(frame), frame.to_numpy().T, folder / "ours.csv"),
            "pandas",
            lambda: frame.to_csv(folder / "theirs.csv", index=False),
        ),
        (
            "save a model with its samples",
            lambda: large.save(model),
            "pickle",
            lambda: arrays.write_bytes(pickle.dumps(samples)),
        ),
        ("load it", lambda: mt.load(model), "pickle", lambda: pickle.loads(arrays.read_bytes())),
        (
            "`--help`",
            python("-m", "mintorus", "--help"),
            "import NumPy",
            python("-c", "import numpy"),
        ),
        (
            "`predict` at one point",
            python("-m", "mintorus", "predict", folder / "small.json", "--at", "1,2"),
            "import CVXPY",
            python("-c", "import cvxpy"),
        ),
    ]


def main():
    print(f"Tables have {ROWS:,} rows and 3 columns.\n")
    print_header("job", "mintorus (s)", "peer", "peer (s)")
    with TemporaryDirectory() as folder:
        for job, ours, name, peer in jobs(Path(folder)):
            print_row(job, f"{timed(ours, 3)[0]:.2f}", name, f"{timed(peer, 3)[0]:.2f}")


if __name__ == "__main__":
    main()
