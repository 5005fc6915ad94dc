"""mintorus plot"""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from mintorus.cli.options import AsJson, Assumed, ModelFile, Text, option
from mintorus.cli.output import show
from mintorus.cli.section import SectionOptions
from mintorus.errors import InputError
from mintorus.runtime.disk import check_output

if TYPE_CHECKING:
    from mintorus.results.section import Section
    from mintorus.torus.samples import Samples


def plot(
    model: ModelFile,
    output: Annotated[Path, option("FILE", "The picture: .png, .svg or .pdf.", "-o", "--output")],
    part: SectionOptions,
    assumed: Assumed,
    level: Annotated[float | None, option("P", "The interval's coverage. Default: 0.95.")] = None,
    against: Annotated[Text, option("FILE", "Also draw these samples, where they are new.")] = None,
    at: Annotated[list[str] | None, option("NAME=X", "The same as --slice.")] = None,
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
      mintorus plot model2d.json -o slice.pdf --slice psi=60
      mintorus plot model2d.json -o mean.png --mean psi
    """
    from mintorus.files.model import load

    check_output(output, model, against)
    fit = load(model)
    part = replace(part, slice=[*(part.slice or ()), *(at or ())])
    chosen = panels and [name.strip() for name in panels.split(",")]
    if not part.mean:
        fit.plot(
            output,
            certificate=assumed.certificate(fit),
            level=level,
            against=None if against is None else _read_like(against, fit.samples),
            at=part.fixed(fit.samples.domain) or None,
            panels=chosen,
            title=title,
        )
    elif against or assumed.keywords():
        raise InputError("`mean` is drawn with its estimated interval alone.")
    else:
        _draw_mean(part.of(fit), output, level, chosen, title)
    if as_json:
        show("", {"picture": str(output)}, as_json)


def _draw_mean(
    section: "Section", path: Path, level: float | None, panels: Any, title: Text
) -> None:
    """The samples are drawn less what the other inputs add to them."""
    from mintorus.plots.layout import plot
    from mintorus.plots.scene import Scene
    from mintorus.results.uncertainty import estimated_by

    fit, band = section.fit, None
    if fit.has_error_bars or level is not None:
        band = estimated_by(lambda x, at: fit.estimate(section.functional(x)).interval(at), level)
    scene = Scene(section.polynomial, section.samples, fit.estimator, (), band, None, None)
    plot(scene, path, panels, f"{section}, with partial residuals" if title is None else title)


def _read_like(path: str, samples: "Samples") -> "Samples":
    """More samples, from a table with the same columns."""
    from mintorus.files.formats import read_table
    from mintorus.files.points import input_columns, read_points, read_side_terms
    from mintorus.torus.samples import Samples

    labels = [samples.side.label_name] if samples.side.label_name else []
    table, domain = read_table(path, labels=labels), samples.domain
    inputs = input_columns(table, domain, None)
    others = [column for column in range(len(table.columns)) if column not in inputs]
    value = others[0] if len(others) == 1 else table.find(samples.y_name)
    points, values = read_points(table, inputs, domain, None), table.numbers(value)
    side = read_side_terms(table, samples.side)
    return Samples(points, values, **side, domain=domain, rows=table.rows, source=table.source)
