"""mintorus coefficients, extrema and roots"""

from typing import TYPE_CHECKING, Annotated, Any, cast

from mintorus.cli.options import AsJson, ModelFile, Output, option
from mintorus.cli.output import show, tell, write_columns
from mintorus.cli.section import SectionOptions
from mintorus.cli.stretch import StretchOptions
from mintorus.errors import InputError
from mintorus.runtime.disk import check_output

if TYPE_CHECKING:
    from mintorus.results.fit import Fit
    from mintorus.results.stretch import Stretch


def coefficients(
    model: ModelFile,
    form: Annotated[
        str, option("FORM", "cosine-sine (default) or amplitude-phase.")
    ] = "cosine-sine",
    output: Output = None,
    as_json: AsJson = False,
) -> None:
    """Print a saved model's Fourier coefficients as CSV.

    The term with frequency k is cosine * cos(t) + sine * sin(t), or amplitude * cos(t - phase),
    where t = 2 pi k x / period. The phase starts at x = 0. The default fit adds standard errors.

    \b
    Examples:
      mintorus coefficients model.json
      mintorus coefficients model.json --form amplitude-phase -o terms.csv
    """
    from mintorus.files.model import load

    check_output(output, model)
    table = load(model).coefficient_table(cast(Any, form))
    columns = [table[name].to_numpy() for name in table]
    write_columns(
        list(table.columns), columns, {"terms": table.to_dict("records")}, output, as_json
    )


def roots(
    model: ModelFile,
    part: SectionOptions,
    ends: StretchOptions,
    level: Annotated[float, option("Y", "Solve fit(x) = Y. Default: 0.")] = 0.0,
    output: Output = None,
    as_json: AsJson = False,
) -> None:
    """Print every x at which a saved model in one input has a given value.

    With --from and --to they are those of the whole fit in that stretch, with its trend and all its
    periods.

    \b
    Examples:
      mintorus roots model.json
      mintorus roots model.json --level 2.5
      mintorus roots pattern.json --slice phi=90 --level -3
      mintorus roots tide.json --level 150 --from 2025-01-01 --to 2025-01-08
    """
    from mintorus.files.model import load

    check_output(output, model)
    fit = load(model)
    names = fit.samples.domain.names
    if stretch := _stretch(fit, part, ends):
        found = ends.shown(fit, stretch.crossings(level))
    elif fit.samples.value_period:
        found = _wrapped_roots(fit, part, level)
    else:
        section = part.of(fit)
        names, found = (
            section.polynomial.domain.names,
            section.fold(section.polynomial.roots(level)),
        )
        found.sort()
    write_columns(names, [found], {"level": level, "roots": found}, output, as_json)


def _wrapped_roots(fit: "Fit", part: SectionOptions, level: float) -> Any:
    """In one period. The polynomial alone would miss a level that it meets a whole turn away."""
    import numpy as np

    from mintorus.results.stretch import Stretch
    from mintorus.torus.window import Window

    period = fit.samples.domain.inputs[0].period
    if fit.samples.q > 1 or fit.trend or not period or part.keywords():
        raise InputError(
            "The roots of a value that wraps need a model in one periodic input, and with a trend "
            "--from and --to."
        )
    found = Stretch(fit, 0, period).crossings(level)
    if len(found) > 1 and np.isclose(found[-1] - found[0], period, rtol=1e-9, atol=0):
        found = found[:-1]
    return np.sort(Window(fit.samples).fold(found[:, None])[:, 0])


def _stretch(fit: "Fit", part: SectionOptions, ends: StretchOptions) -> "Stretch | None":
    from mintorus.results.stretch import Stretch

    domain = fit.samples.domain
    if not ends:
        if len(domain.names) == 1 and domain.wound:
            raise InputError(
                f"{domain.names[0]!r} has several periods, so the fit need not repeat. Give the "
                "stretch to search, with --from and --to."
            )
        if len(domain.names) == 1 and fit.trend:
            tell("note: The fit has a trend. To search it with that, give --from and --to.")
        return None
    if part.keywords():
        raise InputError("--from and --to are for the whole fit. Leave out `slice` and `mean`.")
    if fit.samples.side:
        tell("note: Covariates and offsets stand at their mean.")
    return Stretch(fit, *ends.of(fit))


def extrema(
    model: ModelFile, part: SectionOptions, ends: StretchOptions, as_json: AsJson = False
) -> None:
    """List a saved model's minima, maxima and barrier heights.

    The default fit gives each an estimated error. The fit's own global minimum and maximum come
    with rigorous enclosures. To bound the true function, use certify.

    With --from and --to it prints CSV: the highs and lows of the whole fit in that stretch, with
    its trend and all its periods, as a tide table does.

    \b
    Examples:
      mintorus extrema model.json
      mintorus extrema model2d.json --mean psi --json
      mintorus extrema tide.json --from 2025-01-01 --to 2025-02-01
    """
    from mintorus.cli.landmarks import describe_landmarks
    from mintorus.files.model import load
    from mintorus.results.landmarks import landmarks

    fit = load(model)
    if stretch := _stretch(fit, part, ends):
        _list_turning_points(stretch, ends, as_json)
        return
    section = part.of(fit)
    record = landmarks(section)
    show(describe_landmarks(section, record), record, as_json)


def _list_turning_points(stretch: "Stretch", ends: StretchOptions, as_json: bool) -> None:
    fit, (x, highest) = stretch.fit, stretch.turning_points()
    record = {
        "x": ends.shown(fit, x),
        "kind": ["maximum" if each else "minimum" for each in highest],
        "value": fit(x[:, None]),
    }
    if fit.has_error_bars:
        record["standard_error"] = fit.estimate_at(x[:, None]).standard_error if len(x) else x
    names = {"x": fit.samples.domain.names[0], "value": fit.samples.y_name}
    write_columns(
        [names.get(key, key) for key in record], [*record.values()], record, None, as_json
    )
