"""The torus solver on R_N, end to end, beside the general solvers.

Each peer runs in a process of its own, and is stopped once it is slower than the fastest so far.
A peer counts if its objective is within 1e-6 of ours. Name peers, such as HIGHS, to run only those.
"""

import multiprocessing
import resource
import sys
import warnings

import mintorus as mt
from tests.benchmarks import textbook
from tests.benchmarks.common import print_header, print_row, scattered, timed

PEERS = {
    "HIGHS": {"highs_options": {"solver": "ipm", "run_crossover": "off"}},
    "CLARABEL": {},
    "ECOS": {},
    "SCS": {"eps": 1e-7},
}
LONGEST = 150  # seconds


def dense(data, degree, solver, named_values):
    problem = textbook.regularized(data.angles, data.y, degree, named_values)
    return problem.solve(solver=solver, **PEERS[solver])


def separable(data, degree, solver):
    return mt.fit(data, "regularized", degree=degree, solver=solver).objective


def ours(q, count, estimator, degree):
    fit = mt.fit(scattered(q, count), estimator, degree=degree)
    assert fit.optimal
    return fit.polynomial.space.size, 1 - fit.lower_bound / fit.objective


def _child(pipe, work, arguments):
    warnings.simplefilter("ignore")
    mt.fit(scattered(1, 9), "regularized")  # imports are not timed
    pipe.send("ready")
    pipe.send((*timed(lambda: work(*arguments)), resource.getrusage(0).ru_maxrss / 1e6))


def isolated(work, *arguments, limit=LONGEST):
    """(seconds, result, peak GB), or None if it fails or takes longer than `limit`."""
    context = multiprocessing.get_context("spawn")
    here, there = context.Pipe()
    child = context.Process(target=_child, args=(there, work, arguments))
    child.start()
    there.close()
    try:
        return here.recv() and (here.recv() if here.poll(limit) else None)
    except EOFError:
        return None
    finally:
        child.kill()


def fastest(optimum, runs):
    best, name = LONGEST, "none"
    for label, *call in runs:
        found = isolated(*call, limit=best)
        print(label, call[3:], found, file=sys.stderr)
        if found and found[0] < best and abs(found[1] - optimum) <= 1e-6 * optimum:
            best, name = found[0], label
    return best, name


def main(peers):
    print_header("q, N, M", "torus", "textbook", "ratio", "separable", "ratio")
    for q, degree, count in [(1, 256, 128), (2, 16, 300)]:
        data = scattered(q, count)
        seconds, fit = timed(lambda: mt.fit(data, "regularized", degree=degree), 9)  # noqa: B023
        forms = [(s, dense, data, degree, s, named) for s in peers for named in (False, True)]
        peer = fastest(fit.objective, forms)
        fair = fastest(fit.objective, [(s, separable, data, degree, s) for s in peers])
        cells = [(f"{t:.1f} s ({name})", f"{t / seconds:.0f}x") for t, name in (peer, fair)]
        print_row(f"{q}, {degree}, {count}", f"{seconds * 1e3:.0f} ms", *cells[0], *cells[1])
    print()
    print_header(
        "estimator", "q, N, M", "coefficients", "proven gap", "time", "memory", "over textbook"
    )
    for estimator, q, degree, count in [
        ("regularized", 2, 180, 2000),
        ("regularized", 1, 50_000, 2000),
        ("regularized", 3, 29, 2000),
        ("min-wstar", 2, 180, 2000),
        ("regularized", 2, 16, 1_000_000),
    ]:
        seconds, (size, gap), memory = isolated(ours, q, count, estimator, degree, limit=600)
        figures = [f"{size:,}", f"{gap:.1e}", f"{seconds:.1f} s", f"{memory:.2f} GB"]
        print_row(estimator, f"{q}, {degree:,}, {count:,}", *figures, f"{seconds / peer[0]:.2f}")


if __name__ == "__main__":
    main(sys.argv[1:] or PEERS)
