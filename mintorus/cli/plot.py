"""mintorus plot"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from mintorus.cli.options import AsJson, Assumed, ModelFile, Text, option
from mintorus.cli.output import show
from mintorus.errors import InputError
from mintorus.runtime.disk import check_output

if TYPE_CHECKING:
    from mintorus.torus.samples import Samples


def plot(
    model: ModelFile,
    output: Annotated[Path, option("FILE", "The picture: .png, .svg or .pdf.", "-o", "--output")],
    assumed: Assumed,
    level: Annotated[float | None, option("P", "The interval's coverage. Default: 0.95.")] = None,
    against: Annotated[Text, option("FILE", "Also draw these samples, where they are new.")] = None,
    at: Annotated[list[str] | None, option("NAME=X", "Fix an input, to see a slice.")] = None,
    panels: Annotated[Text, option("NAMES", "Some of fit,residuals,spectrum; or network.")] = None,
    title: Annotated[Text, option("TEXT", "The heading; '' for none.")] = None,
    as_json: AsJson = False,
) -> None:
    """Draw a saved fit.

    With --noise and a bound on the function, such as --slope, the picture shows the guaranteed
    band. Otherwise it shows the estimated interval, if the fit has one.

    \b
    Examples:
      mintorus plot model.json -o fit.png
      mintorus plot model.json -o band.svg --slope 0.3 --noise 0.01 --panels fit
      mintorus plot model2d.json -o slice.pdf --at psi=60
    """
    from mintorus.files.model import load

    check_output(output, model, against)
    fit = load(model)
    fixed = {name.strip(): value for name, _, value in (each.rpartition("=") for each in at or ())}
    if "" in fixed or len(fixed) < len(at or ()):
        raise InputError("Fix each input once, as in `at=psi=60`.")
    fit.plot(
        output,
        certificate=assumed.certificate(fit),
        level=level,
        against=None if against is None else _read_like(against, fit.samples),
        at=fixed or None,
        panels=panels and [name.strip() for name in panels.split(",")],
        title=title,
    )
    if as_json:
        show("", {"picture": str(output)}, as_json)


def _read_like(path: str, samples: "Samples") -> "Samples":
    """More samples, from a table with the same columns."""
    from mintorus.files.formats import read_table
    from mintorus.files.points import input_columns, read_points
    from mintorus.torus.samples import Samples

    table, domain = read_table(path), samples.domain
    inputs = input_columns(table, domain, None)
    others = [column for column in range(len(table.columns)) if column not in inputs]
    value = others[0] if len(others) == 1 else table.find(samples.y_name)
    points, values = read_points(table, inputs, domain, None), table.numbers(value)
    return Samples(points, values, domain=domain, rows=table.rows, source=table.source)
