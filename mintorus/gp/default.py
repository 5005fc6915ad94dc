"""The model that the default fit starts from, and the search that it runs."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mintorus.errors import InputError
from mintorus.gp.data import Data
from mintorus.gp.edges import DEGREES
from mintorus.gp.envelope import envelope_of
from mintorus.gp.feature_search import propose_features, propose_jumps
from mintorus.gp.features import Feature
from mintorus.gp.model import Centre, Context, Model, Proposal, Term
from mintorus.gp.noise import (
    WhiteNoise,
    all_noise,
    propose_all_noise,
    propose_noise,
    propose_noisy_observations,
)
from mintorus.gp.optimise import maximise
from mintorus.gp.outliers import (
    are_events,
    discounts_only_strays,
    reweighted,
    strays,
    suspects,
    without_them_is_likelier,
)
from mintorus.gp.posterior import Posterior, largest_size
from mintorus.gp.pursuit import (
    propose_lines,
    propose_lines_alone,
    propose_remainder,
)
from mintorus.gp.record.proposals import propose_background
from mintorus.gp.record.survey import Survey, below_nyquist, require_aperiodic
from mintorus.gp.record.system import is_record
from mintorus.gp.selection import FIRST_ROWS, Proposer, Search, select
from mintorus.gp.symmetries import propose_exact_mirrors, propose_symmetries
from mintorus.gp.tails import doubt, is_wild
from mintorus.gp.uneven import UnevenNoise, propose_uneven_noise
from mintorus.gp.warp import WarpedNoise, propose_warp
from mintorus.gp.waves import Constant, Lines, Stationary, Tabulated
from mintorus.runtime.arrays import Ints, as_floats
from mintorus.runtime.checks import switch
from mintorus.runtime.threads import blas_threads
from mintorus.torus.frequencies import Degree, Space, Symmetry, degree_for, ellipsoid
from mintorus.torus.functionals import FourierCoefficients
from mintorus.torus.groups import Group, Reflection
from mintorus.torus.samples import Samples
from mintorus.torus.symmetry import Mirror

Prior = Callable[[Ints], ArrayLike]

UNSHRUNK = 1e6  # the variance of listed frequencies, whose fit is plain least squares
REWEIGHTINGS = 3
# A fresh start's estimated gain in evidence that is plain to see, and how far short it may fall.
PLAIN_TO_SEE, UNDERSTATED = 60.0, 4.0
MOST_WARPED = 3  # inputs
MOST_STRETCHED = 2  # intervals; with more, the Chebyshev series of their cosines are too long


@dataclass(frozen=True)
class Assumptions:
    """What the user has settled."""

    space: Space | None = None
    prior: Prior | None = None
    mirror: Mirror | None = None
    find_symmetries: bool = True
    robust: bool | None = None
    trend: bool | None = None
    constrained: bool = False  # by limits or by bounds on the residuals

    @classmethod
    def of(
        cls,
        samples: Samples,
        degree: Degree | None,
        frequencies: Any,
        symmetry: str | None,
        about: Any,
        prior: Prior | None,
        robust: bool | None,
        trend: bool | None = None,
    ) -> Assumptions:
        """From the settings of `smooth`."""
        if not (prior is None or callable(prior)):
            raise InputError("`prior` must be a function from frequencies to their variances.")
        if symmetry not in (None, "none"):
            samples.domain.require_unwound("`symmetry`")
        mirror = Mirror.of(samples.domain, symmetry, about)
        seeking = symmetry != "none" and not samples.domain.wound
        assumed = cls(
            None, prior, mirror, seeking, None if robust is None else switch(robust, "robust")
        )
        assumed = replace(assumed, trend=None if trend is None else switch(trend, "trend"))
        if frequencies is None:
            require_aperiodic(samples)
        if degree is None and frequencies is None:
            return assumed
        space = Space.of(samples.domain, degree, frequencies=frequencies, symmetry=assumed.parity)
        return replace(assumed, space=space)

    @property
    def sign(self) -> int:
        return self.mirror.sign if self.mirror else 0

    @property
    def parity(self) -> Symmetry:
        """A mirror at 0 leaves only cosines, or only sines."""
        return self.mirror.kind if self.mirror and not self.mirror.angles.any() else None

    def group(self, samples: Samples) -> Group:
        flips = np.diag([1 if j in samples.domain.even else -1 for j in range(samples.q)])
        mirror = Reflection(tuple(map(tuple, flips.tolist())), self.sign)
        return Group((mirror,) if self.sign else ())

    def may_warp(self, samples: Samples) -> bool:
        """Whether the terms may model a map of y, which is expanded on a grid afterwards."""
        linear = self.space or self.constrained or self.sign < 0 or samples.observations
        return not linear and samples.q <= MOST_WARPED

    def is_series(self, data: Data) -> bool:
        """Whether the frequencies are listed, and few enough for plain least squares."""
        listed = self.space is not None and self.space.degree is None and not self.prior
        return bool(listed and self.space and self.space.size < len(data))


def search(samples: Samples, assumed: Assumptions) -> tuple[Search, tuple[int, ...]]:
    """The finished search, and the gross outliers that it left out."""
    centred = assumed.sign >= 0
    if assumed.robust is not False and (wild := suspects(samples)):
        without = _search(Data.of(samples, wild, centred), assumed)
        if without_them_is_likelier(
            without.best, wild, lambda: _search(Data.of(samples, (), centred), assumed).best
        ):
            return without, wild
    return _search(Data.of(samples, (), centred), assumed), ()


def _search(data: Data, assumed: Assumptions) -> Search:
    survey = Survey.of(data, assumed.trend)
    if survey.is_one_clock:
        return _along_one_clock(survey, assumed)
    data = _with_better_waves(data, assumed)
    model = survey.added_to(first_model(data, assumed))
    data = below_nyquist(data, model)
    proposers = default_proposers(model, data, assumed)
    proposers += [partial(_with_plain_noise, each) for each in survey.proposers]
    if not (assumed.space or assumed.prior):
        proposers.append(propose_uneven_noise)
    if assumed.robust:
        return _with_student_noise(model, data, proposers)
    found = select(model, data, proposers)
    if assumed.robust is not None or assumed.space or assumed.prior:
        return found
    known = strays(found.best)
    if known and not are_events(found.best):
        robust = _with_student_noise(model, data, proposers, known)
        if discounts_only_strays(robust.best, found.best):
            return robust
    return found if is_record(found.best.model) else _without_chance_detail(found, model, known)


def _without_chance_detail(found: Search, first: Model, known: dict[int, float]) -> Search:
    """A smooth curve in much noise, if the detail that was `found` only follows a long tail."""
    best = found.best
    peaks = [term.is_peak for term in best.model.terms if isinstance(term, Feature)]
    if (peaks and are_events(best)) or (any(peaks) and len(known) > 2):  # each of one row
        return _all_noise(first, found.data)
    if not (best.formed and is_wild(best)):
        return found
    plain = _all_noise(first, found.data)
    allowed = plain.best.evidence > best.evidence - doubt(best.scores)
    return plain if allowed and plain.best.freedom < best.freedom / 2 else found


def _all_noise(first: Model, data: Data) -> Search:
    """A fresh start from a smooth curve in much noise, to which no part is added."""
    with blas_threads():
        return Search(all_noise(first), data)


def _with_student_noise(
    model: Model, data: Data, proposers: list[Proposer], known: dict[int, float] | None = None
) -> Search:
    found = select(model, data, proposers, partial(reweighted, known=known))
    for _ in range(REWEIGHTINGS):
        found = Search(reweighted(found.best.model, data, found.best), data)
        found.climb(proposers)
    return found


def _with_plain_noise(propose: Proposer, posterior: Posterior) -> Iterable[Proposal]:
    """A record's parts add to y itself, and its noise is alike at every phase."""
    return (
        () if isinstance(posterior.model.noise, WarpedNoise | UnevenNoise) else propose(posterior)
    )


def _with_better_waves(data: Data, assumed: Assumptions) -> Data:
    """On intervals: cosines of x, unless Chebyshev polynomials halve the leave-one-out error.

    A function that is rough near an end makes those likelier, and then they ring there.
    """
    samples = data.samples
    given = assumed.space or assumed.prior or samples.observations
    if given or not 0 < len(samples.domain.even) <= MOST_STRETCHED:
        return data

    def error(each: Data) -> float:
        return maximise(Posterior(first_model(each, assumed), each.thinned(FIRST_ROWS // 2))).error

    stretched = data.stretch()
    with blas_threads():
        return data if error(data) < error(stretched) / 2 else stretched


def _along_one_clock(survey: Survey, assumed: Assumptions) -> Search:
    """The samples lie on one line in the torus, where the survey's waves are the ones to keep."""
    data = survey.data
    group = assumed.group(data.samples)
    if free := assumed.space is None and assumed.prior is None:
        waves = survey.constituents(group)
        periodic = _empty_model(data, assumed).plus(waves, *[Constant()] * (assumed.sign >= 0))
    else:
        periodic = first_model(data, assumed)
    weak = survey.weak_modes()
    settled = free and not len(weak)
    with blas_threads(2 * len(survey.harmonics.modes)):
        found = Search(survey.added_to(periodic), data, settled)
        if settled:  # so many rows have settled the parameters, and the survey's doubts stand
            found.given = [(o, survey.added_to(periodic, m)) for o, m in survey.search.rivals()]
        elif free:
            more = partial(propose_background, modes=weak, group=group, may_level=not survey.trend)
            found.climb([more, *survey.proposers])
        for _ in range(REWEIGHTINGS if assumed.robust else 0):
            found = Search(reweighted(found.best.model, data, found.best), data, settled)
    return found


def default_proposers(first: Model, data: Data, assumed: Assumptions) -> list[Proposer]:
    """What the search may add."""
    if assumed.prior or assumed.is_series(data):
        return []
    group = assumed.group(data.samples)
    among = None if assumed.space is None else assumed.space.modes
    proposers: list[Proposer] = [partial(propose_lines, group=group, among=among)]
    q = data.samples.q
    edged = q in DEGREES and not (group or data.batches[1:] or assumed.constrained)
    local = assumed.space is None and (q == 1 or edged)
    if local:
        proposers.append(partial(propose_features, stated=group))
    if assumed.find_symmetries and (assumed.space is None or assumed.space.degree):
        proposers.insert(0, partial(propose_symmetries, stated=group))
    fresh: list[Proposer] = []
    if local and not group:
        fresh.append(partial(propose_jumps, first=first))
    if assumed.may_warp(data.samples):
        fresh.append(propose_warp)
    starts = _FreshStarts(first, fresh)
    return [
        starts.early,
        *proposers,
        starts.late,
        propose_exact_mirrors,
        propose_noise,
        partial(propose_all_noise, first=first),
        partial(propose_noisy_observations, first=first),
        partial(propose_remainder, first=first),
        partial(propose_lines_alone, first=first, group=group),
    ]


class _FreshStarts:
    """Changes to the `first` model that lead the search away from its other parts.

    They wait until those have been tried, unless one is plain to see. In one input only the first
    proposer's, of jumps, may go early. So a kink or a peak is tried as a feature before it is
    warped away.
    """

    def __init__(self, first: Model, proposers: list[Proposer]) -> None:
        self._first, self._proposers = first, proposers
        self._waiting: list[Proposal] = []
        self._evidence = 0.0

    def early(self, posterior: Posterior) -> list[Proposal]:
        if not posterior.model.has_terms_of(self._first):
            return []
        found = [list(propose(posterior)) for propose in self._proposers]
        self._waiting = list(chain(*found))
        self._evidence = posterior.evidence if self._waiting else 0.0  # dear, with many rows
        eager = found if posterior.data.samples.q > 1 else found[:1]
        return [each for each in chain(*eager) if each.gain > PLAIN_TO_SEE]

    def late(self, posterior: Posterior) -> list[Proposal]:
        waiting, self._waiting = self._waiting, []
        return [p for p in waiting if UNDERSTATED * p.gain > posterior.evidence - self._evidence]


def _empty_model(data: Data, assumed: Assumptions) -> Model:
    angles = assumed.mirror.angles if assumed.mirror else np.zeros(data.samples.q)
    return Model((), WhiteNoise.first(data), Centre(angles, known=bool(assumed.sign)))


def first_model(data: Data, assumed: Assumptions) -> Model:
    """A rough function with a little noise, which rules nothing out."""
    domain, space, group = data.samples.domain, assumed.space, assumed.group(data.samples)
    model = _empty_model(data, assumed)
    modes = None if space is None else space.modes[space.modes.any(axis=1)]
    terms: list[Term] = []
    if assumed.prior:
        terms = [_users_prior(assumed.prior, data, modes, group)]
    elif modes is not None and len(modes) and assumed.is_series(data):
        terms = [Tabulated.free(modes, group, UNSHRUNK)]
    elif modes is None or len(modes):
        start = envelope_of(domain.q, domain.even).start
        term = Stationary(start, domain.q, domain.even, group, modes)
        logs = term.columns(
            Context(data, -10, largest_size(data), model.centre.parameters)
        ).log_variances
        terms = [term.scaled(2 / np.exp(logs).sum()), *_observed_lines(data, space, group)]
    return model.plus(*terms, *[Constant()] * (assumed.sign >= 0))


def _users_prior(prior: Prior, data: Data, modes: Ints | None, group: Group) -> Tabulated:
    domain = data.samples.domain
    if modes is None:
        radius = degree_for(largest_size(data), domain.q, len(domain.even))
        modes = Space(ellipsoid([max(radius, 1.5)] * domain.q, domain.even), domain.even).modes[:-1]
    variances = as_floats(prior(modes[:, 0] if domain.q == 1 else modes), "The values of `prior`")
    usable = np.isfinite(variances).all() and (variances >= 0).all() and variances.any()
    if variances.shape != (len(modes),) or not usable:
        raise InputError(
            "`prior` must give one finite variance for each frequency, none negative and not all "
            "zero, as `prior=lambda k: (1.0 + k**2) ** -2` does for one input."
        )
    shares = (variances / variances.max())[variances > 0]
    return Tabulated(np.zeros(1), modes[variances > 0], np.c_[shares, shares] / shares.sum(), group)


def _observed_lines(data: Data, space: Space | None, group: Group) -> list[Lines]:
    """A line at each mode whose coefficient was measured directly."""
    domain, observed = data.samples.domain, data.samples.observations
    listed = [
        o.functional.modes(domain)
        for o in observed
        if isinstance(o.functional, FourierCoefficients)
    ]
    modes = Space(np.vstack([np.zeros((1, domain.q), int), *listed]), domain.even).modes[:-1]
    if (
        space
        and len(Space(np.vstack([space.modes, modes]), space.even).modes[:-1])
        > space.modes.any(axis=1).sum()
    ):
        raise InputError(
            "A coefficient was observed at a frequency that the fit may not use, and would be "
            "ignored. Raise `degree`, or add it to `frequencies`."
        )
    return [Lines(np.zeros(len(modes)), modes, group)] if len(modes) else []


def with_room(posterior: Posterior, extra: int, group: Group) -> Posterior:
    """What passed for noise is offered to the polynomial too, in `extra` more coefficients."""
    data, model, domain = posterior.data, posterior.model, posterior.data.samples.domain
    size = min(posterior.design.shape[1] + extra, largest_size(data))
    radius = max(degree_for(size, domain.q, len(domain.even)), 1.5)
    modes = Space(ellipsoid([radius] * domain.q, domain.even), domain.even).modes[:-1]
    flat = Tabulated.free(modes, group, model.noise.of_new_sample(data) / size)
    return Posterior(replace(model, terms=(flat, *model.terms)), data)
