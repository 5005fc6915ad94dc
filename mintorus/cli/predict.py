"""mintorus predict"""

from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument

from mintorus.cli.options import (
    AsJson,
    Assumed,
    ModelFile,
    Output,
    TableOptions,
    Text,
    flag,
    option,
)
from mintorus.cli.output import write_columns
from mintorus.cli.section import input_named
from mintorus.cli.stretch import StretchOptions
from mintorus.errors import InputError
from mintorus.runtime.disk import check_output

if TYPE_CHECKING:
    from mintorus.certificates.certificate import Certificate
    from mintorus.files.table import Table
    from mintorus.results.changes import Change
    from mintorus.results.fit import Fit
    from mintorus.torus.domain import Domain


def predict(
    model: ModelFile,
    reading: TableOptions,
    assumed: Assumed,
    ends: StretchOptions,
    file: Annotated[
        str | None, Argument(metavar="POINTS", help="A table of points; - is standard input.")
    ] = None,
    at: Annotated[list[str] | None, option("X,..", "One point, in place of a table.")] = None,
    step: Annotated[Text, option("S", "Between the points of --from and --to: 5, 1h.")] = None,
    derivative: Annotated[
        Text, flag, option("INPUT", "Give the derivative along this input.")
    ] = None,
    relative_to: Annotated[Text, flag, option("X,..", "Give the rise from this point.")] = None,
    covariates: Annotated[Text, option("A=1,..", "Their values, or their columns.")] = None,
    offsets: Annotated[Text, option("LABEL", "The label of all the points, or a column.")] = None,
    interval: Annotated[bool, flag("--interval", "Add an estimated interval.")] = False,
    standard_error: Annotated[bool, flag("--standard-error", "Add the function's own.")] = False,
    level: Annotated[float | None, option("P", "The interval's coverage. Default: 0.95.")] = None,
    sharp: Annotated[bool, flag("--sharp", "Find the narrowest band, slowly.")] = False,
    output: Output = None,
    as_json: AsJson = False,
) -> None:
    """Evaluate a saved model, and print CSV.

    Columns are matched to the model's inputs, covariates and labels by name. The interval is for a
    new observation, or for the derivative or rise if one is asked for. With --noise and a bound on
    the function, such as --slope, the guaranteed band and error bound are added. With --sigma in
    place of --noise, they hold at all the points together, with the --confidence in a last column.

    \b
    Examples:
      mintorus predict model.json points.csv > values.csv
      mintorus predict model.json --at 60 --at 180 --interval
      mintorus predict tide.json --from 2025-01-01 --to 2025-02-01 --step 10min
      mintorus predict model.json points.csv --slope 0.3 --noise 0.01
      mintorus predict model.json --at 120 --relative-to 180 --sobolev 4,900 --noise 0.01
    """
    from mintorus.files.model import load, load_without_error_bars
    from mintorus.files.points import read_side_terms

    if level is None and interval:
        level = 0.95
    if derivative is not None and relative_to is not None:
        raise InputError("Give only one of `derivative` and `relative_to`.")
    check_output(output, model, file)
    fit = (load if level is not None or standard_error else load_without_error_bars)(model)
    domain = fit.samples.domain
    if [file is not None, bool(at), bool(ends or step)].count(True) != 1:
        raise InputError(
            "Give either a table of points, or points such as `at=60`, or --from, --to and `step`."
        )
    if ends or step:
        table, x = ends.table(fit), ends.stepped(fit, step, reading.date_format)
        points, inputs = x[:, None], {domain.names[0]: ends.shown(fit, x, reading.date_format)}
    else:
        table = _table(file, at, reading, domain, offsets or fit.samples.side.label_name)
        points, inputs = _points(table, fit, reading)
    side: dict[str, Any] = {}
    change = None
    if derivative is not None or relative_to is not None:
        name, change = _change(fit, points, derivative, relative_to, reading.date_format)
        values = change.values
    else:
        side = read_side_terms(table, fit.samples.side, covariates, offsets)
        name, values = fit.samples.y_name, fit(points, **side)
    if change and (covariates or offsets):
        raise InputError("A `derivative` or a rise is at the mean side terms. Leave them out.")
    results = {"prediction": values}
    if level is not None or standard_error:
        results |= _estimates(fit, points, change, level, standard_error, side)
    level_of_band = {}
    if sharp or assumed.keywords():
        certificate = fit.certify(**assumed.keywords())
        results |= _bands(certificate, points, change and change.functional, sharp)
        if (
            certificate.confidence
        ):  # a column of its own, so that no saved table can pass as certain
            level_of_band["confidence"] = certificate.confidence
    header, columns = [*inputs, name, *list(results)[1:]], [*inputs.values(), *results.values()]
    header += list(level_of_band)
    columns += [[level] * len(points) for level in level_of_band.values()]
    record = {"inputs": inputs, "value": name, **results, **level_of_band}
    write_columns(header, columns, record, output, as_json)


def _table(
    file: Text, at: list[str] | None, reading: TableOptions, domain: "Domain", labels: Text
) -> "Table":
    from mintorus.files.points import typed_points

    if file is not None:
        from mintorus.files.formats import read_table

        return read_table(
            file, reading.table, reading.header, reading.decimal, [labels] if labels else []
        )
    return typed_points(at or (), domain, "`at`")


def _points(table: "Table", fit: "Fit", reading: TableOptions) -> tuple[Any, dict[str, Any]]:
    """The points, and the columns that stand for them in the output, where dates stay dates."""
    from mintorus.files.points import input_columns, points_for

    domain = fit.samples.domain
    columns = input_columns(table, domain, reading.x)
    points = points_for(fit, table, columns, reading.date_format)
    return points, {
        name: table.written(column, columns)
        if table.holds_times(column, reading.date_format)
        else values
        for name, column, values in zip(domain.names, columns, points.T, strict=True)
    }


def _change(
    fit: "Fit", points: Any, along: Text, relative_to: Text, date_format: Text
) -> tuple[str, "Change"]:
    """The derivative or the rise that was asked for, with a name for its column."""
    from mintorus.files.points import points_for, typed_points
    from mintorus.results.changes import derivative, rise

    domain, value = fit.samples.domain, fit.samples.y_name
    if along is not None:
        name = input_named(along, domain)
        return f"d {value} / d {name}", derivative(fit, points, domain.column(name))
    table = typed_points([relative_to or ""], domain, "`relative_to`")
    reference = points_for(fit, table, list(range(len(domain.names))), date_format)
    return f"{value} relative to {relative_to}", rise(fit, points, reference)


def _estimates(
    fit: "Fit",
    points: Any,
    change: "Change | None",
    level: float | None,
    with_error: bool,
    side: dict[str, Any],
) -> dict[str, Any]:
    columns = {}
    estimate = change.estimate() if change else None
    if level is not None:
        band = (
            estimate.interval(level) if estimate else fit.prediction_interval(points, level, **side)
        )
        columns["estimate_low"], columns["estimate_high"] = band
    if with_error:
        columns["standard_error"] = (estimate or fit.estimate_at(points, **side)).standard_error
    return columns


def _bands(certificate: "Certificate", points: Any, functional: Any, sharp: bool) -> dict[str, Any]:
    if functional is not None:
        low, high = certificate.band_of(functional, sharp=sharp)
        return {"band_low": low, "band_high": high}
    low, high = certificate.band(points, sharp=sharp)
    return {"band_low": low, "band_high": high, "error_bound": certificate.error_bound(points)}
