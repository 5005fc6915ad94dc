"""What intervals and a picture cost, as shares of the time of the fit that they describe.

    python -m tests.benchmarks.error_bars FOLDER [NAME ...]

FOLDER is as for accuracy.py, and each set is fitted whole. The intervals and the picture each
start from a fit that has made no error bar yet.
"""

import argparse
import io
import pickle
import time
from pathlib import Path

import mintorus as mt
from tests.benchmarks.accuracy import read_sets
from tests.benchmarks.common import print_header, print_row, scattered

INTERVALS = 1440


def seconds(work, *arguments):
    start = time.process_time()
    result = work(*arguments)
    return time.process_time() - start, result


def intervals(fit):
    fit.prediction_interval(fit.samples.x.take(range(INTERVALS), axis=0, mode="wrap"))


def picture(fit):
    fit.plot().savefig(io.BytesIO())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", default=["hera_beam_2d"])
    arguments = parser.parse_args()
    picture(mt.fit(scattered(2, 30)))  # imports are not timed
    print_header("set", "samples", "fit", f"{INTERVALS:,} intervals / fit", "picture / fit")
    for name, samples in read_sets(arguments.folder):
        if name in arguments.names:
            whole, fit = seconds(mt.fit, samples)
            fresh = pickle.dumps(fit)
            shares = (
                seconds(work, pickle.loads(fresh))[0] / whole for work in (intervals, picture)
            )
            print_row(name, f"{len(samples):,}", f"{whole:.1f} s", *(f"{s:.2f}" for s in shares))
