"""How long a refusal takes past each stated limit, in Python and on the command line.

    python -m tests.benchmarks.refusals [part of a name]

Times are processor seconds. Those of the command line include starting Python and the imports.
The files take 1 GB of disk for a moment.
"""

import bz2
import gzip
import lzma
import os
import subprocess
import sys
import time
import zipfile
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import mintorus as mt
from mintorus.runtime.limits import MAX_FILE_BYTES, MAX_ROWS
from tests.benchmarks.common import print_header, print_row, scattered

TARGET = 2.0
PIECE = 50_000  # rows, which are repeated to make a large file


def piece(digits):
    rows = np.random.default_rng(0).uniform(0, 1, (PIECE, 2))
    return "".join(f"{x:.{digits}f},{y:.{digits}f}\n" for x, y in rows).encode()


def repeated(content, times):
    def write(path):
        with path.open("wb") as file:
            file.writelines([content] * times)

    return write


def sparse(size):
    def write(path):
        with path.open("wb") as file:
            file.truncate(size)

    return write


def archive(member):
    def write(path):
        book = zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1)
        with book, book.open(member, "w") as file:
            file.writelines([bytes(MAX_FILE_BYTES // 100)] * 101)

    return write


def files():
    """(the limit, a file's name, what writes it, the command that reads it)"""
    pieces, fit = MAX_ROWS // PIECE + 1, ["fit", "--period", "1"]
    yield "size of a table", "t.csv", sparse(MAX_FILE_BYTES + 1), fit
    yield "size of a model", "m.json", sparse(MAX_FILE_BYTES + 1), ["extrema"]
    yield "size of a problem file", "p.toml", sparse(10**7 + 1), ["solve"]
    yield "unpacked size of a workbook", "t.xlsx", archive("xl/worksheets/sheet1.xml"), fit
    yield "unpacked size of .npz", "t.npz", archive("x.npy"), fit
    yield "rows, in 360 MB", "t.csv", repeated(piece(6), pieces), fit
    yield "rows, in 960 MB", "t.csv", repeated(piece(21), pieces), fit
    for suffix, library in {"gz": gzip, "bz2": bz2, "xz": lzma}.items():
        packed = repeated(library.compress(piece(6)), pieces)  # streams may follow each other
        yield f"rows, in .{suffix}", f"t.csv.{suffix}", packed, fit
    column = np.zeros((MAX_ROWS + 1, 2))
    yield "rows, in .npy", "t.npy", lambda path: np.save(path, column), fit
    yield "rows, in .npz", "t.npz", lambda path: np.savez_compressed(path, x=column), fit
    yield "columns", "t.csv", repeated(b"1.5," * 10_001 + b"2\n", 2000), fit
    wide = ["fit", "--period", ",".join(["1"] * 33)]
    yield "inputs", "t.csv", repeated(b"0.5," * 33 + b"2\n", 100_000), wide


def settings():
    """(the limit, the inputs, the keywords of `mt.fit`), for 20,000 samples"""
    for name in "smooth", "regularized", "exact", "least-squares", "kernel":
        yield f"degree, `{name}`", 1, {"estimator": name, "degree": 100_001}
        yield f"coefficients, `{name}`", 3, {"estimator": name, "degree": 80}
    yield "grid points", 2, {"estimator": "regularized", "degree": 100, "grid_factor": 101}
    for solver in "clarabel", "scs", "highs":
        yield (
            f"memory, `{solver}`",
            2,
            {"estimator": "regularized", "degree": 150, "solver": solver},
        )
    yield "memory, `exact`", 3, {"estimator": "exact", "degree": 70}
    yield "memory, `least-squares`", 2, {"estimator": "least-squares", "degree": 400}
    yield "frequencies of a period search", 1, {"between": [1e-7, 1]}


def in_python(work):
    start = time.process_time()
    try:
        work()
    except mt.LimitError:
        return time.process_time() - start
    raise AssertionError("It was not refused.")


def as_command(*words):
    start = sum(os.times()[2:4])
    line = [sys.executable, "-m", "mintorus", *map(str, words)]
    done = subprocess.run(line, capture_output=True, text=True, check=False)
    assert done.returncode == 2 and "limit" in done.stderr, done.stderr
    return sum(os.times()[2:4]) - start


def report(name, *times):
    cells = ["" if each is None else f"{each:.2f}" for each in times]
    print_row(name, *cells, "MISSED" if max(filter(None, times)) > TARGET else "")


def main(wanted=""):
    mt.fit(scattered(1, 20))  # no one is timed on imports
    print_header("limit", "Python (s)", "command line (s)", f"under {TARGET:g} s")
    with TemporaryDirectory() as folder:
        for name, file, write, (command, *options) in (f for f in files() if wanted in f[0]):
            write(path := Path(folder, file))
            read = {
                "fit": partial(mt.read_samples, period=options and options[1]),
                "extrema": mt.load,
            }
            python = in_python(partial(read[command], path)) if command in read else None
            report(name, python, as_command(command, path, *options))
            path.unlink()
        for name, q, keywords in (each for each in settings() if wanted in each[0]):
            samples, path = scattered(q, 20_000), Path(folder, "t.npy")
            np.save(path, np.column_stack([samples.x, samples.y]))
            typed = {key: ",".join(map(str, np.ravel(value))) for key, value in keywords.items()}
            options = [f"--set={key}={value}" for key, value in typed.items()]
            options = [f"--between={typed['between']}"] if "between" in typed else options
            period = [] if "between" in typed else ["--period", ",".join(["2pi"] * q)]
            python = in_python(partial(mt.fit, samples, **keywords))
            report(name, python, as_command("fit", path, *period, *options))
    if wanted in "rows, in memory":
        x = np.zeros(MAX_ROWS + 1)
        report("rows, in memory", in_python(lambda: mt.Samples(x, x, period=1)), None)


if __name__ == "__main__":
    main(*sys.argv[1:])
