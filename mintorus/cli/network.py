"""mintorus network"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from mintorus.cli.options import AsJson, ModelFile, option
from mintorus.cli.output import show, tell, write_csv
from mintorus.errors import InputError
from mintorus.runtime.disk import atomic_write, check_output

if TYPE_CHECKING:
    from mintorus.networks.periodic.network import PeriodicNetwork

FORMATS = (".csv", ".npz", ".json")


def network(
    model: ModelFile,
    activation: Annotated[
        str | None, option("PHI", "smooth-relu (the default), cosine, or a model file of phi.")
    ] = None,
    tol: Annotated[float | None, option("E", "How far from the fit it may be, in y.")] = None,
    size: Annotated[int | None, option("N", "Use 2N + 1 units for each wave.")] = None,
    output: Annotated[
        Path | None, option("FILE", ".csv or .npz for arrays; .json for a model.", "-o", "--output")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Turn a saved fit into a network with a periodic activation.

    Its value is bias + sum of coefficient * phi(weights . x - threshold). The units are printed as
    CSV, one to a row. A saved network is written out as it is, unless an option changes it.

    \b
    Examples:
      mintorus network model.json --tol 1e-6 -o network.npz
      mintorus network model.json --activation cosine > units.csv
      mintorus network model.json --size 2 -o network.json
    """
    from mintorus.files.model import load
    from mintorus.networks.periodic import convert
    from mintorus.networks.periodic.network import PeriodicNetwork

    own = activation if activation and Path(activation).suffix else None
    check_output(output, model, own)
    if output and output.suffix.lower() not in FORMATS:
        raise InputError(f"{output}: the name must end in one of {', '.join(FORMATS)}.")
    fit = load(model)
    saved = fit.model.activation if isinstance(fit.model, PeriodicNetwork) else None
    if saved is None or (activation, tol, size) != (None, None, None):
        phi = load(own) if own else activation or saved or "smooth-relu"
        fit = convert.network(fit, phi, tol=tol, size=size)
    assert isinstance(fit.model, PeriodicNetwork)
    if output and output.suffix.lower() == ".json":
        fit.save(output)
    elif output or not as_json:
        _write_arrays(fit.model, output)
    if output or as_json:
        show(fit, fit.summary() | fit.model.arrays(), as_json)
    else:
        tell(fit.notes[-1])


def _write_arrays(model: "PeriodicNetwork", output: Path | None) -> None:
    import numpy as np

    arrays = model.arrays()
    if output and output.suffix.lower() == ".npz":
        with atomic_write(output) as file:
            np.savez(file, **arrays)  # type: ignore[arg-type]
        return
    header = [
        *(f"weight_{name}" for name in model.domain.names),
        "threshold",
        "coefficient",
        "bias",
    ]
    # The bias stands once, in a last row whose unit adds nothing, so every column can be summed.
    units = np.column_stack([arrays["weights"], arrays["thresholds"], arrays["coefficients"]])
    table = np.pad(units, (0, 1))
    table[-1, -1] = model.bias
    write_csv(header, list(table.T), output)
