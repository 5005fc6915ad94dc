"""The degrees at which kernel interpolation works.

It fails on both sides of a range. Below it the translates of Phi_N are nearly dependent. Above it
they no longer overlap, and L_N falls towards zero between the samples.
"""

import math

import numpy as np
from scipy.spatial import KDTree

from mintorus.errors import InputError
from mintorus.runtime import progress
from mintorus.runtime.arrays import TAU, Floats
from mintorus.runtime.limits import MAX_COEFFICIENTS, MAX_DEGREE
from mintorus.torus.frequencies import Degree, degree_for
from mintorus.torus.geometry import signed
from mintorus.torus.kernel_system import ITERATE_FROM_POINTS, KernelSystem
from mintorus.torus.kernels import Kernel
from mintorus.torus.polynomial import TrigPolynomial
from mintorus.torus.samples import Samples

LEAST_B, B_PER_ROOT_Q = 4, 3.55  # condition numbers on grids are then below 20, up to q = 3
WORST_CONDITION = 1e10  # rounding then leaves six digits
# How far the interpolant of the constant 1 is from 1 between samples, on average.
SMALL_MISS, FAIR_MISS, LARGEST_MISS = 0.005, 0.15, 1 / 3
# Between the samples, roughness of this share of the data grows by up to sqrt(condition number).
ROUGHNESS = 1e-4
STEPS = (0.88, 0.94, 0.97)  # the degree falls by the first of these factors that is not too far
FAR_NEIGHBOUR = 32
MOST_STARTS = 500
# The search stays within this many matrix entries, or this many coefficients for each point.
ENTRY_BUDGET = 2**23
COEFFICIENTS_PER_POINT = 30

ELSE = "`estimator=exact` has no such fault; to see this fit anyway, give `degree`."


def nodes(samples: Samples) -> Floats:
    """The angles of the distinct points."""
    return samples.angles[np.sort(samples.points.distinct)]


def system_at(samples: Samples, degree: Degree, cutoff: str) -> KernelSystem:
    return KernelSystem(Kernel(samples.domain, degree, cutoff), nodes(samples))


def places_among(angles: Floats) -> Floats:
    """Places on the way from the samples to near neighbours, and to others beyond a cluster."""
    count, q = angles.shape
    near = min(2 * q + 1, count)
    ranks = [near, max(near, min(count // 4, FAR_NEIGHBOUR))]
    starts = angles[:: 1 + count // MOST_STARTS]
    ends = angles[KDTree(angles, boxsize=TAU).query(starts, k=ranks)[1]]
    ways = signed(ends - starts[:, None])
    # Half of a long way is often another sample, which its golden section never is.
    return (starts[:, None] + ways * [[0.5], [0.382]]).reshape(-1, q)


def constant_miss(of_one: TrigPolynomial, places: Floats) -> float:
    """How far a method's fit to the constant 1 is from 1, on average over `places`."""
    return float(np.abs(of_one.at_angles(places) - 1).mean())


def miss_of(system: KernelSystem, places: Floats) -> float:
    return constant_miss(system.interpolant(np.ones(len(system.angles))), places)


def sagging(miss: float, samples: Samples, *, chosen: bool) -> tuple[str, ...]:
    """A note about the miss, unless it is small. At a `chosen` degree a large one is an error.

    The method loses that share of y itself, which weighs more when y is far from zero.
    """
    leverage = max(1, abs(samples.centre) / samples.scale)
    loss = f"the method misses a constant by {100 * miss:.3g}% on average"
    if chosen and miss > LARGEST_MISS:
        raise InputError(f"These points are spaced too unevenly: between them {loss}. {ELSE}")
    if chosen and miss * leverage > LARGEST_MISS:
        raise InputError(
            f"Between these points {loss}, and y lies near {samples.centre:.6g}, so that would "
            f"drown its variation. Subtract that level first. {ELSE}"
        )
    note = f"Between the samples {loss}. `estimator=exact` keeps constants."
    return (note,) if miss * leverage > SMALL_MISS else ()


def sound_system(samples: Samples, cutoff: str) -> tuple[KernelSystem, float]:
    """The system at the best degree for L_N, and its miss of a constant."""
    many = len(samples.points.distinct) >= ITERATE_FROM_POINTS
    best = _descend(samples, cutoff, well_conditioned=True) if many else None
    if best is None or best[1] > FAIR_MISS:  # a fair fit is not worth a large matrix to improve
        best = _descend(samples, cutoff, well_conditioned=False)
    if best is None:
        raise InputError(
            "These points are spaced too unevenly: at every degree at which the kernel's "
            f"translates overlap, its system is singular. {ELSE}"
        )
    return best


def stable_system(samples: Samples, cutoff: str) -> KernelSystem:
    """A well-conditioned system if the size budget holds one, as Theorem 3.1 asks."""
    if best := _descend(samples, cutoff, well_conditioned=True):
        return best[0]
    degree, most = first_degree(samples), affordable_degree(samples)
    while True:
        degree = min(2 * degree, most)
        system = system_at(samples, degree, cutoff)
        if degree == most or system.well_conditioned:
            return system


def too_ill_conditioned(
    samples: Samples, cutoff: str, what: str, condition: float, instead: str = ""
) -> str:
    """The refusal, with a degree at which kernel interpolation can be trusted."""
    stable, eta = stable_system(samples, cutoff), samples.points.separation
    remedy = f"Two points are only {eta:.2g} rad apart, so use `estimator=smooth`"
    if stable.condition <= WORST_CONDITION:
        remedy = (
            f"The kernel's system has condition number {stable.condition:.2g} at "
            f"`degree={stable.kernel.degree}`. Use {instead}that degree"
        )
    return (
        f"{what} {describe_condition(condition)}, so rounding would decide the answer. {remedy}, "
        "or pass `force=True` to see this one anyway."
    )


def describe_condition(condition: float) -> str:
    if math.isinf(condition):
        return "is singular in double precision"
    return f"has condition number {condition:.3g}"


def first_degree(samples: Samples) -> float:
    """B / eta, with the median spacing for eta.

    On a grid the system is singular up to B = pi sqrt(q), and waves with |k| eta > 2 pi - B are
    mixed with their aliases. So B stays near the low end, and never passes 2 pi.
    """
    B = min(max(LEAST_B, B_PER_ROOT_Q * math.sqrt(samples.q)), TAU)
    wanted = _tidy(B / float(np.median(samples.points.spacings)))
    return max(1, min(wanted, affordable_degree(samples)))


def affordable_degree(samples: Samples) -> float:
    q, count = samples.q, len(samples.points.distinct)
    size = max(ENTRY_BUDGET / max(count, 64), COEFFICIENTS_PER_POINT * count)
    size = min(size, 0.8 * MAX_COEFFICIENTS)  # rounding the degree may add some
    return min(_tidy(degree_for(size, q)), MAX_DEGREE)


def _descend(
    samples: Samples, cutoff: str, well_conditioned: bool
) -> tuple[KernelSystem, float] | None:
    """Lower the degree until constants are kept, or until the conditioning costs more than that."""
    places = places_among(nodes(samples))
    best, lowest, miss = None, math.inf, math.inf
    degree, last, steps = first_degree(samples), None, list(STEPS)
    too_low = 0.0
    while steps and miss > SMALL_MISS and 1 <= degree != last:
        progress.report(f"trying degree {degree}")
        system = system_at(samples, degree, cutoff)
        allowed = degree > too_low and (not well_conditioned or system.well_conditioned)
        growth = ROUGHNESS * math.sqrt(system.condition) if allowed else math.inf
        if growth < min(lowest, ROUGHNESS * math.sqrt(WORST_CONDITION)):
            last, miss = degree, miss_of(system, places)
            if miss + growth < lowest:
                best, lowest = (system, miss), miss + growth
        else:
            too_low = max(too_low, degree)
            del steps[0]
        if last is None or not steps:
            break
        degree = _tidy(steps[0] * last)
    return best


def _tidy(degree: float) -> float:
    """A whole number, or one decimal where whole numbers are too coarse."""
    return round(degree) if degree >= 10 else round(degree, 1)
