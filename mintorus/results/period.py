"""A period that was found, with its rivals."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from mintorus.results.summary import labelled_html, labelled_text
from mintorus.runtime import digits
from mintorus.runtime.arrays import Floats
from mintorus.runtime.disk import FilePath
from mintorus.torus.samples import Samples
from mintorus.torus.wrapping import about_their_mean

if TYPE_CHECKING:
    from matplotlib.figure import Figure

RIVALS_SHOWN, SLIGHT, EXPECTED = 5, 1e-3, ("half", "double", "alias")
LEAST_SHOWN = 1e-9


class Candidate(NamedTuple):
    """A period that may be the right one.

    Attributes
    ----------
    period, standard_error : float
        In the unit of the range that was searched.
    probability : float
        The chance that this is the right one.
    relation : str
        To the best candidate: "best", "half", "double", "third", "triple", "alias" or "other".
    """

    period: float
    standard_error: float
    probability: float
    relation: str


@dataclass(frozen=True, eq=False, repr=False)
class Period:
    """What `find_period` found. Print it for a summary.

    Attributes
    ----------
    candidates : tuple of Candidate
        The best period and its rivals, likeliest first.
    false_alarm : float
        The chance that noise alone would fit as well, at some period in the range.
    samples : Samples
        The data with every period that was found, ready for `fit`.
    between : (float, float)
        The range that was searched.
    periodogram : (ndarray, ndarray)
        Periods, and the highest power near each. Noise has a power of about 1.
    curve : ndarray
        This period's part of y, at each sample.
    residuals : ndarray
        What is left of y without any period's part, the side terms and the trend.
    notes : tuple of str
        Reasons for caution.
    others : tuple of Period
        With ``count`` above 1, the further periods, strongest first.
    """

    candidates: tuple[Candidate, ...]
    false_alarm: float
    samples: Samples
    between: tuple[float, float]
    periodogram: tuple[Floats, Floats]
    curve: Floats
    residuals: Floats
    notes: tuple[str, ...] = ()
    others: tuple[Period, ...] = ()

    @property
    def period(self) -> float:
        """The likeliest period, in the unit of the range that was searched."""
        return self.candidates[0].period

    @property
    def standard_error(self) -> float:
        """That of `period`, if it is the right candidate."""
        return self.candidates[0].standard_error

    @property
    def probability(self) -> float:
        """The chance that `period` is the right candidate, if the range holds a period at all."""
        return self.candidates[0].probability

    @property
    def periods(self) -> tuple[float, ...]:
        """`period`, and that of each of the `others`."""
        return tuple(each.period for each in (self, *self.others))

    @property
    def remark(self) -> str:
        """What a fit with this period says of it."""
        return (
            f"The period was found from the data: {_headline(self)}, with probability "
            f"{chance(self.probability)} and false alarm {chance(self.false_alarm)}. Intervals "
            "include its error, but not its rivals."
        )

    def plot(self, path: FilePath | None = None) -> Figure:
        """Draw the periodogram with the candidates, and the data folded at each period found.

        Parameters
        ----------
        path : str or path, optional
            A .png, .svg or .pdf file to write.

        Returns
        -------
        matplotlib.figure.Figure
        """
        from mintorus.plots.period import Panel, plot_periods

        panels = [
            Panel(
                _headline(each), [each.candidates[0], *each._rivals()], each.periodogram, each.curve
            )
            for each in (self, *self.others)
        ]
        return plot_periods(about_their_mean(self.samples), self.residuals, panels, path)

    def summary(self) -> dict[str, Any]:
        """Gather what ``print(found)`` says.

        Returns
        -------
        dict
            Plain JSON values, under the keys of ``mintorus period --json``.
        """
        return {
            "period": self.period,
            "standard_error": self.standard_error,
            "probability": self.probability,
            "false_alarm": self.false_alarm,
            "candidates": [each._asdict() for each in self.candidates],
            "between": list(self.between),
            "time_unit": self.samples.domain.inputs[0].time_unit,
            "samples": len(self.samples),
            "notes": list(self.notes),
            "periods": list(self.periods),
            "others": [each.summary() for each in self.others],
        }

    def _rivals(self) -> list[Candidate]:
        """Those worth showing: they have some chance, or a reader would wonder about them."""
        rivals = self.candidates[1:]
        shown = [each for each in rivals if each.probability > SLIGHT or each.relation in EXPECTED]
        return shown[:RIVALS_SHOWN]

    def _lines(self) -> tuple[str, list[tuple[str, str]]]:
        lines = []
        for place, each in enumerate((self, *self.others)):
            lines += [
                (f"period {place + 1}" if self.others else "period", _headline(each)),
                (
                    "probability",
                    f"{chance(each.probability)} (that this is the right one, if any is)",
                ),
                ("false alarm", f"{chance(each.false_alarm)} (that noise alone would fit as well)"),
            ]
            for rival in each._rivals():
                relation = f" ({rival.relation})" * (rival.relation != "other")
                value = _measured(rival)
                lines.append(
                    ("rival", f"{value}{relation}, probability {chance(rival.probability)}")
                )
            lines += [("note", note) for note in each.notes]
        ends = "{:g} and {:g}".format(*self.between)
        rows = f"{len(self.samples):,} samples"
        return f"period of {self.samples.y_name} between {ends}{_unit(self)}, from {rows}", lines

    def __repr__(self) -> str:
        return labelled_text(*self._lines())

    def _repr_html_(self) -> str:
        return labelled_html(*self._lines())


def _unit(found: Period) -> str:
    unit = found.samples.domain.inputs[0].time_unit
    return f" {unit}" if unit else ""


def _headline(found: Period) -> str:
    return _measured(found.candidates[0]) + _unit(found)


def _measured(candidate: Candidate) -> str:
    most = digits.places(candidate.period, digits.DOUBLE_DIGITS)
    return digits.with_error(candidate.period, candidate.standard_error, most)


def chance(probability: float) -> str:
    """A probability, with no more confidence than a model of real data can give."""
    if probability < LEAST_SHOWN:
        return f"< {LEAST_SHOWN:g}"
    return "> 0.999" if probability > 0.999 else f"{probability:.{3 if probability > 0.9 else 2}g}"
