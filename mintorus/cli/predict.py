"""mintorus predict"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from mintorus.cli.options import AsJson, Assumed, ModelFile, Output, TableOptions, option
from mintorus.cli.output import show, write_csv
from mintorus.errors import InputError
from mintorus.files.disk import check_output, write_text

if TYPE_CHECKING:
    from mintorus.files.table import Table
    from mintorus.fitted import Fit


def predict(
    model: ModelFile,
    reading: TableOptions,
    assumed: Assumed,
    file: Annotated[
        str | None, Argument(metavar="POINTS", help="A table of points; - is standard input.")
    ] = None,
    at: Annotated[list[str] | None, option("X,..", "One point, in place of a table.")] = None,
    interval: Annotated[
        bool, Option("--interval", help="Add an estimated interval for a new observation.")
    ] = False,
    level: Annotated[float | None, option("P", "The interval's coverage. Default: 0.95.")] = None,
    sharp: Annotated[
        bool, Option("--sharp", help="Find the narrowest band: slow, so for a few points.")
    ] = False,
    output: Output = None,
    as_json: AsJson = False,
) -> None:
    """Evaluate a saved model, and print CSV.

    Columns are matched to the model's inputs by name. With --noise and a bound on the function,
    such as --slope, the guaranteed band and error bound are added.

    \b
    Examples:
      mintorus predict model.json points.csv > values.csv
      mintorus predict model.json --at 60 --at 180 --interval
      mintorus predict model.json points.csv --slope 0.3 --noise 0.01
    """
    from mintorus.files.model import load
    from mintorus.files.points import input_columns, read_points

    check_output(output, model, file)
    fit = load(model)
    domain = fit.samples.domain
    table = _table(file, at, reading, domain.q)
    columns = input_columns(table, domain, reading.x)
    points = read_points(table, columns, domain, reading.date_format)
    inputs = {
        name: table.columns[column] if table.holds_times(column, reading.date_format) else values
        for name, column, values in zip(domain.names, columns, points.T, strict=True)
    }
    if level is None and interval:
        level = 0.95
    results = _results(fit, points, level, assumed, sharp)
    _write(inputs, fit.samples.y_name, results, output, as_json)


def _table(file: str | None, at: list[str] | None, reading: TableOptions, q: int) -> "Table":
    import numpy as np

    from mintorus.files.formats import read_table
    from mintorus.files.table import Table

    if file is not None and not at:
        return read_table(file, reading.table, reading.header, reading.decimal)
    if file is not None or not at:
        raise InputError("Give either a table of points, or points such as `at=60`.")
    cells = [point.split(",") for point in at]
    if any(len(point) != q for point in cells):
        raise InputError(f"Each `at` is one point, and needs one value per input: {q} in all.")
    return Table("--at", [""] * q, list(np.array(cells, object).T), np.arange(1, len(at) + 1))


def _results(
    fit: "Fit", points: Any, level: float | None, assumed: Assumed, sharp: bool
) -> dict[str, Any]:
    results = {"prediction": fit(points)}
    if level is not None:
        results["estimate_low"], results["estimate_high"] = fit.prediction_interval(points, level)
    if sharp or assumed.keywords():
        certificate = fit.certify(**assumed.keywords())
        results["band_low"], results["band_high"] = certificate.band(points, sharp=sharp)
        results["error_bound"] = certificate.error_bound(points)
    return results


def _write(
    inputs: dict[str, Any], name: str, results: dict[str, Any], output: Path | None, as_json: bool
) -> None:
    from mintorus.files.plain import to_json

    record = {"inputs": inputs, "value": name, **results}
    if not as_json:
        header = [*inputs, name, *list(results)[1:]]
        write_csv(header, [*inputs.values(), *results.values()], output)
    elif output:
        write_text(output, to_json(record) + "\n")
    else:
        show("", record, as_json)
