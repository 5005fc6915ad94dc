"""mintorus suggest"""

from typing import Annotated

from mintorus.cli.options import AsJson, Assumed, ModelFile, Output, option
from mintorus.cli.output import write_columns
from mintorus.runtime.disk import check_output


def suggest(
    model: ModelFile,
    assumed: Assumed,
    k: Annotated[int, option("K", "How many points. Default: 1.", "-k", "--k", "--count")] = 1,
    output: Output = None,
    as_json: AsJson = False,
) -> None:
    """Print the next points to sample, where the error may be largest.

    With --noise and a bound on the function, such as --slope, they go by the guaranteed error
    bound. Otherwise they go by the estimated interval, or by the gaps if the fit has none.

    \b
    Examples:
      mintorus suggest model.json -k 5
      mintorus suggest model.json -k 5 --slope 0.3 --noise 0.01 -o next.csv
    """
    from mintorus.files.model import load

    check_output(output, model)
    fit = load(model)
    certificate, names = assumed.certificate(fit), list(fit.samples.domain.names)
    points = fit.suggest(k, certificate).reshape(k, -1)
    figures = {}
    # The points are phases. A forecast's error depends on the time itself, which they lack.
    if not (fit.trend or "forecast" in fit.findings) and (
        uncertainty := fit.uncertainty(certificate)
    ):
        label = "estimated_error" if uncertainty.kind == "estimated" else "error_bound"
        figures[label] = uncertainty.size(points)
    record = {"names": names, "points": points, **figures}
    write_columns([*names, *figures], [*points.T, *figures.values()], record, output, as_json)
