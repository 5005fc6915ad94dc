"""Options that several commands share.

An `OptionGroup` is a dataclass. Each field is the whole declaration of one option: typer parses it,
and `keywords` hands it to the Python keyword of the same name.
"""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, BadParameter, Option

from mintorus.errors import InputError

if TYPE_CHECKING:
    from mintorus.certificates.certificate import Certificate
    from mintorus.results.fit import Fit

_NODE = r"\s*([^(),;]+?)\s*\(((?:[^()]|\([^()]*\))*)\)\s*[,;]?"


def parse_value(text: str) -> Any:
    """A value as typed: JSON, a list such as 1,2,3, rows such as 1,0;0,1, or else text."""
    for read in (json.loads, float):
        try:
            return read(text)
        except (ValueError, RecursionError):
            continue
    for separator in ";,":
        if separator in text:
            return [parse_value(part.strip()) for part in text.split(separator) if part.strip()]
    return {"true": True, "false": False, "none": None}.get(text.lower(), text)


def parse_graph(text: str) -> Any:
    """A graph written as it prints, "u(a, b), out(u, c)", or as a JSON object."""
    if isinstance(value := parse_value(text), dict):
        return value
    nodes = re.findall(_NODE, text)
    if re.sub(_NODE, "", text).strip() or len(dict(nodes)) < len(nodes):
        raise BadParameter('Write each node once, as in "u(a,b), v(c,d), out(u,v)".')
    return {
        node: [int(name) if name.isdecimal() else name for name in map(str.strip, names.split(","))]
        for node, names in nodes
    }


def _column_or_float(text: str) -> str | float:
    return value if isinstance(value := parse_value(text), float) else text


def option(metavar: str, about: str, *flags: str, parser: Callable[..., Any] | None = None) -> Any:
    """An option whose annotation gives its type."""
    return Option(*flags, metavar=metavar, help=about, show_default=False, parser=parser)


def typed(metavar: str, about: str, *flags: str) -> Any:
    """An option, annotated Any, that may be a number, a list or text: see `parse_value`."""
    return option(metavar, about, *flags, parser=parse_value)


def flag(name: str, about: str) -> Any:
    """An option that takes no value."""
    return Option(name, help=about)


Text = str | None
Number = float | None
DataFile = Annotated[str, Argument(metavar="FILE", help="A table of samples; - is standard input.")]
ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A model file, from fit -o.")]
AsJson = Annotated[bool, flag("--json", "Print the result as JSON.")]
Output = Annotated[Path | None, option("FILE", "Write the result to this file.", "-o", "--output")]
ModelOutput = Annotated[Path | None, option("FILE", "Save the model.", "-o", "--output")]
Plot = Annotated[Path | None, option("FILE", "Draw a picture: .png, .svg or .pdf.")]
Robust = Annotated[
    bool | None,
    Option(
        "--robust/--no-robust", help="Discount outliers. Default: if found.", show_default=False
    ),
]
Trend = Annotated[
    bool | None,
    Option("--trend/--no-trend", help="Fit a drift. Default: if found.", show_default=False),
]


class OptionGroup:
    """Options that a command takes as one parameter."""

    def keywords(self) -> dict[str, Any]:
        """The options that were given."""
        return {name: v for name, v in vars(self).items() if v is not None and v is not False}


@dataclass(frozen=True)
class TableOptions(OptionGroup):
    """How to read any table."""

    x: Annotated[Text, option("COLUMNS", "The inputs, by name or number from 1.", "--x")] = None
    table: Annotated[Text, option("N", "The table or sheet, if there are several; or all.")] = None
    header: Annotated[int | None, option("ROW", "The row of names, if some are numbers.")] = None
    decimal: Annotated[Text, option("MARK", "point or comma, where 1,234 is ambiguous.")] = None
    date_format: Annotated[Text, option("LAYOUT", "For dates such as %d/%m/%Y.")] = None


@dataclass(frozen=True)
class DataOptions(TableOptions):
    """The keywords of `mt.read_samples`."""

    y: Annotated[Text, option("COLUMNS", "The value, or several to fit in turn.", "--y")] = None
    period: Annotated[Text, option("P,..", "360, 2pi, 1d, 1y; or a range, 0:90.")] = None
    period_from: Annotated[Text, option("COLUMN", "Take each group's period from here.")] = None
    time_unit: Annotated[Text, option("UNIT", "Of times that are plain numbers: s, h, d.")] = None
    sigma: Annotated[
        Any, option("COLUMN", "Standard deviations, or one such as 0.05.", parser=_column_or_float)
    ] = None
    covariates: Annotated[Text, option("COLUMNS", "Other numbers that move the value.")] = None
    offsets: Annotated[Text, option("COLUMN", "Labels, each with an offset of its own.")] = None
    value_period: Annotated[Any, typed("P", "The value wraps too: 360, 2pi, 4096.")] = None
    derivatives: Annotated[Text, option("COLUMNS", "dy/dx for each input, or - for none.")] = None
    derivative_scale: Annotated[Number, option("FACTOR", "Multiplies them: -1 for forces.")] = None
    drop_missing: Annotated[bool, flag("--drop-missing", "Leave out incomplete rows.")] = False
    trust_period: Annotated[bool, flag("--trust-period", "Skip the check of its unit.")] = False


@dataclass(frozen=True)
class EstimatorOptions(OptionGroup):
    """The keywords of `mt.fit`."""

    estimator: Annotated[Text, option("NAME", "Default: smooth. See `mintorus estimators`.")] = None
    degree: Annotated[Any, typed("N,..", "One, or one for each input. Default: chosen.")] = None
    frequencies: Annotated[Any, typed("K,..", "Only these: 1,2,3,6 or 1,0;0,1;1,1.")] = None
    symmetry: Annotated[Text, option("KIND", "even or odd; or none, to look for none.")] = None
    about: Annotated[Any, typed("X,..", "Where the mirror of --symmetry is. Default: 0.")] = None
    graph: Annotated[Any, option("GRAPH", 'For deep: "u(a,b), f(u,c)".', parser=parse_graph)] = None
    known: Annotated[Text, option("FILE", "For kernel-fourier: a model of f to correct.")] = None
    robust: Robust = None
    trend: Trend = None
    assignments: Annotated[
        list[str] | None, option("NAME=VALUE", "Any other setting of the estimator.", "--set")
    ] = None
    solver: Annotated[Text, option("NAME", "Default: auto. See `mintorus solvers`.")] = None
    tol: Annotated[Number, option("GAP", "The relative optimality gap to prove.")] = None
    time_limit: Annotated[Number, option("SECONDS", "Stop the solver after this.")] = None

    def keywords(self) -> dict[str, Any]:
        settings = super().keywords()
        settings |= {name: False for name in ("trend", "robust") if getattr(self, name) is False}
        return _with_assignments(settings, settings.pop("assignments", ()), "--set")


def _with_assignments(
    settings: dict[str, Any], assignments: list[str], flag: str
) -> dict[str, Any]:
    for assignment in assignments:
        name, _, value = assignment.partition("=")
        name = name.strip().replace("-", "_")
        if not value or name in settings:
            raise InputError(f"{flag} {assignment}: give each setting once, as NAME=VALUE.")
        settings[name] = parse_value(value)
    return settings


@dataclass(frozen=True)
class _Assumed(OptionGroup):
    """The keywords of `Fit.certify` that mean nothing else to a fit or to its data."""

    noise: Annotated[Number, option("E", "A hard bound on every sample's error.")] = None
    derivative_noise: Annotated[Number, option("E", "The same for derivatives.")] = None
    confidence: Annotated[Number, option("P", "With --sigma, the band's level. Default: 0.95.")] = (
        None
    )
    slope: Annotated[Any, typed("L,..", "Assume |df/dx| <= L, in your units.")] = None
    curvature: Annotated[Any, typed("C,..", "Assume |d2f/dx2| <= C, in your units.")] = None
    rms: Annotated[Any, typed("ORDER,R", "Assume that derivative's RMS <= R, in your units.")] = (
        None
    )
    sobolev: Annotated[Any, typed("ORDER,R", "Assume a Sobolev norm <= R, per radian.")] = None
    w_star: Annotated[Number, option("F", "Assume a W* norm <= F, per radian.")] = None
    effort: Annotated[Number, option("X", "Search X times as long for the worst case.")] = None


@dataclass(frozen=True)
class AssumedWithFit(_Assumed):
    """For a command that fits, whose --degree, --symmetry and --about are the estimator's."""

    assume: Annotated[
        list[str] | None,
        option("NAME=VALUE", "Assume of f too: degree=9, symmetry=even, about=37."),
    ] = None

    def keywords(self) -> dict[str, Any]:
        given = super().keywords()
        return _with_assignments(given, given.pop("assume", ()), "--assume")


@dataclass(frozen=True)
class Assumed(_Assumed):
    """The keywords of `Fit.certify`."""

    sigma: Annotated[
        Any, typed("S", "Assume Gaussian errors of this size; true: the rows' own.")
    ] = None
    degree: Annotated[Any, typed("N,..", "Assume that f has only frequencies below N.")] = None
    symmetry: Annotated[Text, option("KIND", "Assume that f is even or odd.")] = None
    about: Annotated[Any, typed("X,..", "Where that mirror is. Default: 0.")] = None

    def certificate(self, fit: "Fit") -> "Certificate | None":
        """The fit's certificate, or None if nothing is assumed."""
        return fit.certify(**self.keywords()) if self.keywords() else None
