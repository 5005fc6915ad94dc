"""mintorus coefficients, extrema and roots"""

from typing import Annotated, Any, cast

from mintorus.cli.options import AsJson, ModelFile, Output, option
from mintorus.cli.output import show, write_columns
from mintorus.cli.parts import Part
from mintorus.runtime.disk import check_output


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
    part: Part,
    level: Annotated[float, option("Y", "Solve fit(x) = Y. Default: 0.")] = 0.0,
    output: Output = None,
    as_json: AsJson = False,
) -> None:
    """Print every x at which a saved model in one input has a given value.

    \b
    Examples:
      mintorus roots model.json
      mintorus roots model.json --level 2.5
      mintorus roots pattern.json --slice phi=90 --level -3
    """
    from mintorus.files.model import load

    check_output(output, model)
    section = part.of(load(model))
    found = section.fold(section.polynomial.roots(level))
    found.sort()
    write_columns(
        section.polynomial.domain.names, [found], {"level": level, "roots": found}, output, as_json
    )


def extrema(model: ModelFile, part: Part, as_json: AsJson = False) -> None:
    """List a saved model's minima, maxima and barrier heights.

    The default fit gives each an estimated error. The fit's own global minimum and maximum come
    with rigorous enclosures. To bound the true function, use certify.

    \b
    Examples:
      mintorus extrema model.json
      mintorus extrema model2d.json --mean psi --json
    """
    from mintorus.cli.landmarks import describe_landmarks
    from mintorus.files.model import load
    from mintorus.results.landmarks import landmarks

    section = part.of(load(model))
    record = landmarks(section)
    show(describe_landmarks(section, record), record, as_json)
