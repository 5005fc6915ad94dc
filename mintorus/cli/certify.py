"""mintorus certify"""

from dataclasses import replace

from typer import Exit

from mintorus.cli.options import AsJson, Assumed, ModelFile, Plot
from mintorus.cli.output import show
from mintorus.cli.running import FAILED
from mintorus.files.disk import check_output


def certify(model: ModelFile, assumed: Assumed, plot: Plot = None, as_json: AsJson = False) -> None:
    """Prove how wrong a saved fit can be, under what you assume.

    Give --noise and at least one bound on the true function. Everything is computed again from
    the model and its samples. Assumptions that the samples refute are an error.

    \b
    Examples:
      mintorus certify model.json --slope 0.3 --noise 0.01
      mintorus certify model.json --w-star 4 --noise 0 --plot band.png
    """
    from mintorus.files.model import load

    check_output(plot, model)
    fit = load(model)
    certificate = fit.certify(**assumed.keywords())
    if plot:
        replace(fit, certificate=certificate).plot(plot)
    show(certificate, certificate.summary(), as_json)
    if certificate.failed:
        raise Exit(FAILED)
