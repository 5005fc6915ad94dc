"""mintorus certify"""

from dataclasses import replace
from typing import Annotated

from typer import Exit

from mintorus.cli.job import check_picture
from mintorus.cli.options import AsJson, Assumed, ModelFile, Plot, option
from mintorus.cli.output import show
from mintorus.cli.running import FAILED


def certify(
    model: ModelFile,
    assumed: Assumed,
    tolerance: Annotated[
        float | None, option("T", "Also find where the error is at most this.")
    ] = None,
    plot: Plot = None,
    as_json: AsJson = False,
) -> None:
    """Prove how wrong a saved fit can be, under what you assume.

    Give --noise and at least one bound on the true function. Everything is computed again from
    the model and its samples. Assumptions that the samples refute are an error.

    \b
    Examples:
      mintorus certify model.json --slope 0.3 --noise 0.01
      mintorus certify model.json --w-star 4 --noise 0 --plot band.png
    """
    from mintorus.files.model import load

    check_picture(plot, model)
    fit = load(model)
    certificate = fit.certify(**assumed.keywords())
    if plot:
        replace(fit, certificate=certificate).plot(plot)
    text, record = str(certificate), certificate.summary()
    if tolerance is not None:
        region = certificate.region(tolerance)
        text += f"\n{region}"
        record["region"] = region.summary()
    show(text, record, as_json)
    if certificate.failed:
        raise Exit(FAILED)
