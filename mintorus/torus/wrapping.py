"""Values that wrap, such as a direction or an encoder's counts."""

from collections.abc import Iterator

import numpy as np

from mintorus.errors import InputError
from mintorus.runtime.arrays import TAU, Complexes, Floats, Ints
from mintorus.torus.evaluation import Evaluation
from mintorus.torus.frequencies import Space, degree_for, ellipsoid
from mintorus.torus.samples import Samples
from mintorus.torus.transforms import Points

MOST_TURNS_TRIED, MOST_TERMS = 4000, 2e7
# Aliases and noise tie with the true count of turns, so more turns must do better by this factor.
PREFERENCE = 1.02
# The mean cosine of the errors when neighbours predict each value. Under it, the values scatter
# so widely that their order in time is a better guide than their phase.
SCATTERED = 0.3
WIDEST_SWING = 1.5  # turns; a value that goes further has wandered round the circle
# Values plainly wrap if neighbours jump by this share of a usual period, and land this many
# ordinary steps or fewer from where they left.
JUMP, LANDING = 0.75, 4.0
FEWEST_AT_END = 3
# Of the steps from the values that lie nearest to the ends of the range, this share must jump.
CROSSING = 0.2
SHORT_STEP = 1 / 32  # of the distinct values of an input, between rows that are neighbours
MOST_PAIRS = 20_000  # of scattered neighbours that are looked at
# The share of the circle opposite the mean, and how thinly values may lie in it against an even
# spread, for the circle to be cut there.
FAR_SIDE, THINLY = 0.2, 0.25
LEAST_COUNTS = 256  # in an encoder's turn


def unwrapped(samples: Samples) -> tuple[Samples, Ints]:
    """y as a continuous function less its whole turns, and how many it makes in each period."""
    assert samples.value_period
    if samples.observations:
        raise InputError("`value_period` cannot account for `observations`. Leave one out.")
    given = samples.y * (TAU / samples.value_period)
    turns = _strongest_turns(samples, np.exp(1j * given))
    phases = given - samples.angles @ turns
    circle = np.exp(1j * phases)
    guide, agreement = np.full(len(phases), np.angle(circle.sum())), abs(circle.mean())
    if samples.q == 1:
        closed = not samples.domain.even
        guide, agreement, more = _followed(circle, samples.angles[:, 0], closed)
        turns = turns + more
        phases, guide = (each - more * samples.angles[:, 0] for each in (phases, guide))
    if (spans := samples.periods_spanned).max() > 1:
        times = samples.x[:, samples.domain.sources[int(spans.argmax())]]
        drifting, in_time, _ = _followed(np.exp(1j * phases), times, closed=False)
        guide = drifting if max(agreement, 1 - in_time) < SCATTERED else guide
        # Several angles have no order to follow, and among them a wide swing looks like a turn.
        swinging, in_time, _ = _followed(np.exp(1j * given), times, closed=False)
        if samples.q > 1 and in_time > agreement and np.ptp(swinging) < WIDEST_SWING * TAU:
            guide, phases, turns = swinging, given, 0 * turns
    phases = guide + centred(phases - guide, TAU)
    phases -= np.median(phases) - wrapped(np.median(phases), TAU, (samples.y < 0).any())
    return samples.with_values(phases * (samples.value_period / TAU)), turns


def about_their_mean(samples: Samples) -> Samples:
    """Wrapped values on the branch about their circular mean, which needs no period of x."""
    if not (period := samples.value_period):
        return samples
    mean = np.angle(np.exp(1j * TAU / period * samples.y).sum()) * (period / TAU)
    swings = centred(samples.y - mean, period)
    if np.mean(np.abs(swings) > (1 - FAR_SIDE) * period / 2) > FAR_SIDE * THINLY:
        raise InputError(
            f"{samples.y_name} goes all round its circle, so only a known period can unwrap it. "
            "Search its cosine, and fit with the period that is found."
        )
    return samples.with_values(wrapped(mean, period, (samples.y < 0).any()) + swings)


def centred(values: Floats, period: float) -> Floats:
    """The equivalent values nearest to zero."""
    return values - period * np.rint(values / period)


def wrapped(values: Floats, period: float, signed: bool | np.bool_) -> Floats:
    """The equivalent values from 0 up to `period`, or about 0 if they are `signed`."""
    return centred(values, period) if signed else values % period % period  # -1e-20 % 1 is 1


def _strongest_turns(samples: Samples, circle: Complexes) -> Ints:
    """The mode at which the values, as points of the unit circle, have the most power."""
    periodic = np.delete(np.arange(samples.q), samples.domain.even)
    turns = np.zeros(samples.q, int)
    if not len(periodic):
        return turns
    count = min(len(samples) / 2, MOST_TURNS_TRIED)
    count = min(count, MOST_TERMS / len(samples)) if len(periodic) > 3 else count
    radius = max(degree_for(count, len(periodic)), 1.5)
    space = Space(ellipsoid([radius] * len(periodic)))
    evaluation = Evaluation(space, Points(samples.angles[:, periodic]), uses=2)
    real, imaginary = (space.amplitudes(evaluation.adjoint(p)) for p in (circle.real, circle.imag))
    sums = np.r_[real + 1j * imaginary, real.conj() + 1j * imaginary.conj()]
    modes = np.r_[space.modes, -space.modes]
    # Noise has peaks of about the root of the rows, at any of the modes.
    costs = np.log1p(np.abs(modes).sum(axis=1))
    scores = np.abs(sums) ** 2 / len(samples) / PREFERENCE**costs - 3 * costs
    turns[periodic] = modes[scores.argmax()]
    return turns


def _followed(circle: Complexes, places: Floats, closed: bool) -> tuple[Floats, float, int]:
    """The unwrapped running mean of `circle` in the order of `places`.

    Its width is the one at which the neighbours predict each value best. Also returned are how
    well they do, and the turns that the mean makes if the last place is `closed` up to the first.
    """
    order, count = np.argsort(places, kind="stable"), len(places)
    ordered = circle[order]
    sums = np.cumsum(np.r_[0, ordered * closed, ordered, ordered * closed])
    middle = np.arange(count, 2 * count)

    def window(reach: int) -> Complexes:
        return sums[middle + reach + 1] - sums[middle - reach]

    reaches = (2 ** np.arange(max(count // 2, 1).bit_length()))[::-1].clip(max=count - 1)
    fits = [np.cos(np.angle((window(r) - ordered) * ordered.conj())).mean() for r in reaches]
    # Of the widths that do about as well as the best, the widest is the least led astray by noise.
    best = int(np.argmax(np.array(fits) >= max(fits) - (1 - max(fits)) / count**0.5))
    path = np.unwrap(np.angle(window(reaches[best])))
    guide = np.empty(count)
    guide[order] = path
    return guide, float(fits[best]), round((path[-1] - path[0]) / TAU) * closed


def require_unwrapped(samples: Samples) -> None:
    """Refuse values that jump by a usual whole period between neighbours, and then carry on."""
    if not (period := _usual_period(samples.y)):
        return
    for pairs in _neighbours(samples):
        if len(crossing := _crossings(samples, pairs, period)):
            pair, shown = pairs[:, crossing[0]], "2pi" if period == TAU else f"{period:.0f}"
            low, high = np.sort(samples.y[pair])
            raise InputError(
                f"{samples.name_rows(pair)}: {samples.y_name} jumps between {low:g} and {high:g}, "
                f"as a value that wraps does. Fit it with `value_period={shown}`, or with "
                "`value_period=0` if the jump is real."
            )


def _neighbours(samples: Samples) -> Iterator[Ints]:
    """Pairs of rows that lie side by side, of shape (2, pairs), in each way that they do."""
    x, rows = samples.x, np.arange(len(samples))
    nodes = np.array([np.unique(column, return_inverse=True)[1] for column in x.T])
    lines = [np.lexsort(np.roll(nodes, -axis, axis=0)) for axis in range(len(nodes))]
    walks = [(order, np.abs(np.diff(nodes[:, order])).sum(axis=0), 1.0) for order in lines]
    walks.append((rows, np.abs(np.diff(nodes)).sum(axis=0), nodes.max() * SHORT_STEP))
    for order, steps, short in walks:  # along the lines of a grid, and as the rows were taken
        pairs, moves = np.array([order[:-1], order[1:]]), (steps > 0) & (steps <= short)
        if moves.sum() >= (steps > short).sum():
            yield pairs[:, moves]
        yield pairs[:, steps == 0]
    if samples.q > 1 or samples.periods_spanned.max() > 1 + 1 / len(samples):
        yield samples.points.nearest_pairs(MOST_PAIRS)


def _crossings(samples: Samples, pairs: Ints, period: float) -> Ints:
    """Which pairs of neighbouring values cross the cut of a circle, if that explains them."""
    ends = samples.y[pairs]
    steps = ends[1] - ends[0]
    jumps, sizes = np.abs(steps) > JUMP * period, np.abs(centred(steps, period))
    none = np.zeros(0, int)
    # One jump of 2 pi is the sawtooth of the textbooks.
    if jumps.sum() < (3 if period == TAU else 1) or jumps.all():
        return none
    if sizes @ sizes > steps @ steps / LANDING:  # unwrapping would leave it nearly as rough
        return none
    # Among uneven samples the cut tends to fall in a long gap, over which a ramp climbs further.
    runs = centred(np.diff(samples.angles[pairs], axis=0)[0], TAU).sum(axis=1)
    slope = np.median(np.divide(steps, runs, out=0 * steps, where=runs != 0)[~jumps])
    misses = np.minimum(sizes, np.abs(centred(steps, period) - slope * runs))
    ordinary, landing = np.median(sizes[~jumps]), np.median(misses[jumps])
    if ordinary >= (1 - JUMP) / 2 * period or landing >= LANDING * ordinary:
        return none
    # A range has walls, where values rest. A cut is crossed by about half of those nearest to it.
    room = np.minimum(ends - ends.min(), ends.max() - ends)
    nearest = (room <= np.sort(room, axis=None)[2 * jumps.sum() - 1]) & (steps != 0)
    return np.flatnonzero(jumps) if (nearest & jumps).sum() >= CROSSING * nearest.sum() else none


def _usual_period(y: Floats) -> float | None:
    """The degrees, radians or counts of a turn, if the values fill just that range."""
    low, high = y.min(), y.max()
    periods = [TAU, 360.0]
    if LEAST_COUNTS * JUMP / 2 < high / 2 - low / 2 < 2**32 and (y == np.rint(y)).all():
        periods.append(2.0 ** np.ceil(np.log2(high - low)))
    for period in periods:
        inside = (low >= 0 and high <= period) or max(-low, high) <= period / 2
        # A narrow peak has a row or two at its top, and a value that wraps lingers at both ends.
        near = (1 - JUMP) * period
        lingers = min(np.sum(y < low + near), np.sum(y > high - near)) >= FEWEST_AT_END
        if inside and lingers and high - low > JUMP * period:
            return period
    return None
