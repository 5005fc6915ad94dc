"""mintorus certify"""

from dataclasses import replace
from typing import Annotated

from typer import Exit

from mintorus.cli.job import check_picture
from mintorus.cli.options import AsJson, Assumed, ModelFile, Plot, flag, option
from mintorus.cli.output import show
from mintorus.cli.running import FAILED


def certify(
    model: ModelFile,
    assumed: Assumed,
    tolerance: Annotated[
        float | None, option("T", "Find where the error is within T, and what bound that allows.")
    ] = None,
    theorem: Annotated[bool, flag("--theorem", "Add the lines of Theorem 3.3.")] = False,
    plot: Plot = None,
    as_json: AsJson = False,
) -> None:
    """Prove how wrong a saved fit can be, under what you assume.

    Give at least one bound on the true function. Give --noise for bounds that are certain, or
    --sigma for bounds that hold at a --confidence. Everything is computed again from the model
    and its samples. Assumptions that the samples refute are an error.

    \b
    Examples:
      mintorus certify model.json --slope 0.3 --noise 0.01
      mintorus certify model.json --rms 2,0.004 --sigma 0.1 --tolerance 0.2
      mintorus certify model.json --degree 9 --symmetry even --noise 0.01 --plot band.png
    """
    from mintorus.files.model import load

    check_picture(plot, model)
    fit = load(model)
    certificate = fit.certify(**assumed.keywords())
    if plot:
        replace(fit, certificate=certificate).plot(plot)
    text, record = certificate.report(theorem or None), certificate.summary()
    if tolerance is not None:
        region, margin = certificate.region(tolerance), certificate.margin(tolerance)
        text += f"\n{region}\n{margin}"
        record |= {"region": region.summary(), "margin": margin.summary()}
    show(text, record, as_json)
    if certificate.failed:
        raise Exit(FAILED)
