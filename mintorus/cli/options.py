"""Options that several commands share. A dataclass here is a group of them."""

import json
import re
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from mintorus.errors import InputError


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
    y: Annotated[Text, option("COLUMN", "The value.", "--y")] = None
    sigma: Annotated[Text, option("COLUMN", "Standard deviations, or one such as 0.05.")] = None
    drop_missing: Annotated[
        bool, Option("--drop-missing", help="Leave out rows with a missing value.")
    ] = False
    trust_period: Annotated[
        bool, Option("--trust-period", help="Accept a period that looks like the wrong unit.")
    ] = False

    def reading(self, table: TableOptions) -> Any:
        from mintorus.files.samples import Reading

        sigma = parse_value(self.sigma)
        options = asdict(self) | {"sigma": sigma if isinstance(sigma, float) else self.sigma}
        return Reading.of(**options, **asdict(table))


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
    assignments: Annotated[
        list[str] | None, option("NAME=VALUE", "Any other setting of the estimator.", "--set")
    ] = None
    solver: Annotated[Text, option("NAME", "auto by default; `mintorus solvers` lists them.")] = (
        None
    )
    tol: Annotated[float | None, option("GAP", "The relative optimality gap to prove.")] = None
    time_limit: Annotated[float | None, option("SECONDS", "Stop the solver after this.")] = None

    def settings(self) -> dict[str, Any]:
        from mintorus.files.problem import check_settings

        settings = asdict(self) | {
            "degree": parse_value(self.degree),
            "frequencies": parse_value(self.frequencies),
            "graph": self.graph and parse_graph(self.graph),
        }
        for assignment in settings.pop("assignments") or ():
            name, _, value = assignment.partition("=")
            name = name.strip().replace("-", "_")
            if not value or settings.get(name) is not None:
                raise InputError(f"--set {assignment}: give each setting once, as NAME=VALUE.")
            settings[name] = parse_value(value)
        return check_settings({key: value for key, value in settings.items() if value is not None})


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
    slope: Annotated[Text, option("L,..", "Assume |df/dx| <= L, in your units.")] = None
    w_star: Annotated[float | None, option("F", "Assume a W* norm <= F, per radian.")] = None

    @property
    def bounds_function(self) -> bool:
        return any(value is not None for name, value in asdict(self).items() if name != "noise")

    def keywords(self) -> dict[str, Any] | None:
        """The factory's `assume`, or None if nothing is assumed."""
        from mintorus.files.assumptions import read_assumptions

        stated = asdict(self).items()
        return read_assumptions({k: parse_value(v) if isinstance(v, str) else v for k, v in stated})

    def certificate(self, fit: Any) -> Any:
        """The fit's certificate, or None if nothing is assumed."""
        keywords = self.keywords()
        return keywords and fit.certify(*keywords.pop("classes", ()), **keywords)
