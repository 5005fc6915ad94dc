"""mintorus coefficients, extrema, roots and series"""

from typing import TYPE_CHECKING, Annotated, Any, cast

from typer import Exit

from mintorus.cli.options import (
    AsJson,
    DataFile,
    DataOptions,
    ModelFile,
    ModelOutput,
    Output,
    Plot,
    Text,
    option,
    parse_value,
)
from mintorus.cli.output import aligned, show, write_columns
from mintorus.cli.running import FAILED
from mintorus.runtime.disk import check_output

if TYPE_CHECKING:
    from mintorus.results.fit import Fit

LISTED = 20  # rows of each kind on a terminal; --json has them all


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
    where t = 2 pi k x / period. The phase starts at x = 0.

    \b
    Examples:
      mintorus coefficients model.json
      mintorus coefficients model.json --form amplitude-phase -o terms.csv
    """
    from mintorus.files.model import load

    check_output(output, model)
    table = load(model).polynomial.coefficient_table(cast(Any, form))
    columns = [table[name].to_numpy() for name in table]
    write_columns(
        list(table.columns), columns, {"terms": table.to_dict("records")}, output, as_json
    )


def roots(
    model: ModelFile,
    level: Annotated[float, option("Y", "Solve fit(x) = Y. Default: 0.")] = 0.0,
    output: Output = None,
    as_json: AsJson = False,
) -> None:
    """Print every x at which a saved model in one input has a given value.

    \b
    Examples:
      mintorus roots model.json
      mintorus roots model.json --level 2.5
    """
    from mintorus.files.model import load
    from mintorus.torus.window import Window

    check_output(output, model)
    fit = load(model)
    found = Window(fit.samples).fold(fit.polynomial.roots(level))
    found.sort()
    write_columns(
        fit.samples.domain.names, [found], {"level": level, "roots": found}, output, as_json
    )


def extrema(model: ModelFile, as_json: AsJson = False) -> None:
    """List a saved model's minima, maxima and barrier heights.

    The global minimum and maximum come with rigorous enclosures. All of it describes the fit; to
    bound the true function, use certify.

    \b
    Examples:
      mintorus extrema model.json
      mintorus extrema model.json --json
    """
    from mintorus.files.model import load

    fit = load(model)
    record = _landmarks(fit)
    show(_describe_landmarks(fit, record), record, as_json)


def series(
    file: DataFile,
    frequencies: Annotated[str, option("K,..", "The multiplicities: 1,2,3,6 or 1,0;0,1;1,1.")],
    data: DataOptions,
    symmetry: Annotated[Text, option("KIND", "even (cosines only) or odd, about zero.")] = None,
    output: ModelOutput = None,
    plot: Plot = None,
    as_json: AsJson = False,
) -> None:
    """Fit the best short series, and list its terms, minima and barrier heights.

    It is the least-squares fit with a constant and the given frequencies. Each term is
    amplitude * cos(k x - phase), where x goes once round in a period.

    \b
    Examples:
      mintorus series scan.csv --period 360 --frequencies 1,2,3,6
      mintorus series scan.csv --period 360 --frequencies 1,2,3 --symmetry even --plot series.png
    """
    from mintorus.factory import fitting
    from mintorus.files.samples import read_samples

    check_output(output, file)
    check_output(plot, file, output)
    samples = read_samples(file, **data.keywords())
    wanted = parse_value(frequencies)
    if samples.q > 1 and not set(frequencies) & set(";["):
        wanted = [wanted]  # a single term
    fit = fitting.fit(samples, "least-squares", frequencies=wanted, symmetry=symmetry)
    terms = fit.polynomial.coefficient_table().merge(
        fit.polynomial.coefficient_table("amplitude-phase")
    )
    rms = float((fit.residuals**2).mean() ** 0.5)
    record = fit.summary() | _landmarks(fit)
    record |= {"rms_error": rms, "terms": terms.to_dict("records")}
    if output:
        fit.save(output)
    if plot:
        fit.plot(plot)
    doubtful = fit.failed or fit.findings["mu"] is None  # the samples leave a term undetermined
    parts = [
        f"{samples.y_name}: least-squares series for {len(samples):,} samples\n"
        f"residuals: {rms:.3g} RMS, {fit.training_error:.3g} at most",
        *(f"note: {note}" for note in fit.notes if doubtful),
        "terms, each amplitude * cos(k x - phase)\n"
        + aligned([{k: v for k, v in term.items() if k != "phase"} for term in record["terms"]]),
        _describe_landmarks(fit, record),
    ]
    show("\n\n".join(parts), record, as_json)
    if fit.failed:
        raise Exit(FAILED)


def _landmarks(fit: "Fit") -> dict[str, Any]:
    """The extrema and barriers as plain values, placed in the period that the samples use."""
    import numpy as np

    from mintorus.torus.window import Window

    polynomial, window = fit.polynomial, Window(fit.samples)

    def plain(point: Any) -> dict[str, Any]:
        return point._asdict() | {"x": window.fold(np.atleast_1d(point.x)).tolist()}

    return {
        "names": list(polynomial.domain.names),
        "minimum": plain(polynomial.minimum()),
        "maximum": plain(polynomial.maximum()),
        "minima": list(map(plain, polynomial.local_minima())),
        "maxima": list(map(plain, polynomial.local_maxima())),
        "barriers": [
            {part: plain(point) for part, point in barrier._asdict().items()}
            | {"forward": barrier.forward, "backward": barrier.backward}
            for barrier in polynomial.barriers()
        ],
    }


def _describe_landmarks(fit: "Fit", record: dict[str, Any]) -> str:
    import numpy as np

    domain, lowest = fit.samples.domain, record["minimum"]["value"]
    decimals = 4 - np.floor(np.log10(domain.per_radian)).astype(int)

    def place(point: dict[str, Any]) -> str:
        return ", ".join(
            f"{round(x, n) + 0.0:.15g}" for x, n in zip(point["x"], decimals, strict=True)
        )

    def listed(kind: str, title: str, row: Any) -> str:
        rows, more = list(map(row, record[kind][:LISTED])), len(record[kind]) - LISTED
        rest = f"\nand {more:,} more, which --json lists" if more > 0 else ""
        return f"{title}\n{aligned(rows, digits=6)}{rest}" if rows else f"no {kind}"

    def level(point: dict[str, Any]) -> dict[str, Any]:
        above = point["value"] - lowest
        above = 0.0 if above <= 2 * fit.polynomial.rounding else above
        return {"at": place(point), "value": point["value"], "above the lowest": above}

    def crossing(barrier: dict[str, Any]) -> dict[str, Any]:
        path = {"from": "start", "over": "top", "to": "end"}
        heights = {way: barrier[way] for way in ("forward", "backward")}
        return {word: place(barrier[part]) for word, part in path.items()} | heights

    enclosures = [
        f"global {kind} at {place(record[kind])}: "
        f"between {record[kind]['lower']!r} and {record[kind]['upper']!r}"
        for kind in ("minimum", "maximum")
    ]
    subject = f"of the fitted {fit.samples.y_name}({', '.join(domain.names)})"
    return "\n\n".join(
        [
            listed("minima", f"minima {subject}", level),
            listed("maxima", "maxima", level),
            listed("barriers", "barrier heights", crossing),
            "\n".join(enclosures),
        ]
    )
