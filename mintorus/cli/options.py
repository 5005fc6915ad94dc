"""Options that several commands share. A dataclass here is a group of them."""

import json
import re
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from mintorus.errors import InputError

if TYPE_CHECKING:
    from mintorus.certificates.certificate import Certificate
    from mintorus.files.samples import Reading
    from mintorus.results.fit import Fit


def option(metavar: str, description: str, *flags: str) -> Any:
    return Option(*flags, metavar=metavar, help=description, show_default=False)


ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A model file, from fit -o.")]
AsJson = Annotated[bool, Option("--json", help="Print the result as JSON.")]
Output = Annotated[Path | None, option("FILE", "Write the result to this file.", "-o", "--output")]
ModelOutput = Annotated[Path | None, option("FILE", "Save the model.", "-o", "--output")]
Plot = Annotated[Path | None, option("FILE", "Draw a picture: .png, .svg or .pdf.")]
Text = str | None


def parse_value(text: str | None) -> Any:
    """A value as typed: JSON, a list such as 1,2,3, rows such as 1,0;0,1, or else text."""
    if text is None:
        return None
    for read in (json.loads, float):
        try:
            return read(text)
        except (ValueError, RecursionError):
            continue
    for separator in ";,":
        if separator in text:
            return [parse_value(part.strip()) for part in text.split(separator) if part.strip()]
    return {"true": True, "false": False, "none": None}.get(text.lower(), text)


def _given(group: Any) -> dict[str, Any]:
    return {key: v for key, v in asdict(group).items() if v is not None and v is not False}


@dataclass(frozen=True)
class TableOptions:
    """How to read any table."""

    x: Annotated[Text, option("COLUMNS", "The inputs, by name or number from 1.", "--x")] = None
    table: Annotated[Text, option("N", "The table or sheet, if there are several; or all.")] = None
    header: Annotated[int | None, option("ROW", "The row of names, if some are numbers.")] = None
    decimal: Annotated[Text, option("MARK", "point or comma, where 1,234 is ambiguous.")] = None
    date_format: Annotated[Text, option("LAYOUT", "For dates such as %d/%m/%Y.")] = None


@dataclass(frozen=True)
class DataOptions:
    """How to read samples from a table."""

    period: Annotated[
        Text, option("P,..", "For each input: 360, 2pi, 1d, or 0:90 if it does not wrap.")
    ] = None
    period_from: Annotated[Text, option("COLUMN", "Take each group's period from here.")] = None
    y: Annotated[Text, option("COLUMN", "The value.", "--y")] = None
    sigma: Annotated[Text, option("COLUMN", "Standard deviations, or one such as 0.05.")] = None
    derivatives: Annotated[Text, option("COLUMNS", "dy/dx for each input, or - for none.")] = None
    derivative_scale: Annotated[
        float | None, option("FACTOR", "Multiplies those columns: -1 for forces.")
    ] = None
    drop_missing: Annotated[
        bool, Option("--drop-missing", help="Leave out rows with a missing value.")
    ] = False
    trust_period: Annotated[
        bool, Option("--trust-period", help="Accept a period that looks like the wrong unit.")
    ] = False

    def reading(self, table: TableOptions, base: "Reading | None" = None) -> "Reading":
        """The options that were given, in place of those of `base`."""
        from mintorus.files.samples import Reading

        options = _given(self) | _given(table)
        if isinstance(sigma := parse_value(self.sigma), float):
            options["sigma"] = sigma
        return replace(base or Reading(), **options)


@dataclass(frozen=True)
class EstimatorOptions:
    """The keywords of `mt.fit`."""

    estimator: Annotated[
        Text, option("NAME", "smooth by default; `mintorus estimators` lists them all.")
    ] = None
    degree: Annotated[Text, option("N,..", "One, or one for each input. Default: chosen.")] = None
    frequencies: Annotated[Text, option("K,..", "Only these: 1,2,3,6 or 1,0;0,1;1,1.")] = None
    symmetry: Annotated[Text, option("KIND", "even or odd, about zero.")] = None
    graph: Annotated[Text, option("GRAPH", 'For deep: "u(a,b), v(c,d), out(u,v)".')] = None
    known: Annotated[Text, option("FILE", "For kernel-fourier: a model of f to correct.")] = None
    robust: Annotated[bool, Option("--robust", help="For smooth: discount outliers.")] = False
    assignments: Annotated[
        list[str] | None, option("NAME=VALUE", "Any other setting of the estimator.", "--set")
    ] = None
    solver: Annotated[Text, option("NAME", "auto by default; `mintorus solvers` lists them.")] = (
        None
    )
    tol: Annotated[float | None, option("GAP", "The relative optimality gap to prove.")] = None
    time_limit: Annotated[float | None, option("SECONDS", "Stop the solver after this.")] = None

    def settings(self) -> dict[str, Any]:
        settings = _given(self)
        parsers = {"degree": parse_value, "frequencies": parse_value, "graph": parse_graph}
        settings |= {key: parsers[key](settings[key]) for key in parsers if key in settings}
        for assignment in settings.pop("assignments", ()):
            name, _, value = assignment.partition("=")
            name = name.strip().replace("-", "_")
            if not value or name in settings:
                raise InputError(f"--set {assignment}: give each setting once, as NAME=VALUE.")
            settings[name] = parse_value(value)
        return settings


_NODE = r"\s*([^(),;]+?)\s*\(((?:[^()]|\([^()]*\))*)\)\s*[,;]?"


def parse_graph(text: str) -> Any:
    """A graph written as it prints, "u(a, b), out(u, c)", or as a JSON object."""
    if isinstance(value := parse_value(text), dict):
        return value
    nodes = re.findall(_NODE, text)
    if re.sub(_NODE, "", text).strip() or len(dict(nodes)) < len(nodes):
        raise InputError('Write `graph` with each node once, as in "u(a,b), v(c,d), out(u,v)".')
    return {
        node: [int(name) if name.isdecimal() else name for name in map(str.strip, names.split(","))]
        for node, names in nodes
    }


@dataclass(frozen=True)
class Assumed:
    """What a certificate assumes."""

    noise: Annotated[float | None, option("E", "A hard bound on every sample's error.")] = None
    derivative_noise: Annotated[float | None, option("E", "The same for derivatives.")] = None
    slope: Annotated[Text, option("L,..", "Assume |df/dx| <= L, in your units.")] = None
    w_star: Annotated[float | None, option("F", "Assume a W* norm <= F, per radian.")] = None
    curvature: Annotated[Text, option("C,..", "Assume second derivatives <= C, in your units.")] = (
        None
    )
    sobolev: Annotated[Text, option("ORDER,R", "Assume a Sobolev norm <= R, per radian.")] = None
    effort: Annotated[float | None, option("X", "Search X times as long for the worst case.")] = (
        None
    )

    def keywords(self) -> dict[str, Any]:
        """The keywords of `Fit.certify` that were given."""
        return {key: parse_value(str(value)) for key, value in _given(self).items()}

    def certificate(self, fit: "Fit") -> "Certificate | None":
        """The fit's certificate, or None if nothing is assumed."""
        return fit.certify(**self.keywords()) if self.keywords() else None
