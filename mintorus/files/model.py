"""Loading a model file, of any kind of model."""

import os

from mintorus.errors import InputError
from mintorus.networks.deep.model import DeepNetwork
from mintorus.networks.periodic.network import PeriodicNetwork
from mintorus.results.fit import Fit
from mintorus.results.storage import Readers, read_model
from mintorus.runtime.disk import FilePath
from mintorus.torus.polynomial import TrigPolynomial

# A file names a kind, and never a class: loading it runs no code of its choosing.
READERS: Readers = {
    model.kind: model.from_dict for model in (TrigPolynomial, DeepNetwork, PeriodicNetwork)
}


def load(path: FilePath) -> Fit:
    """Read a fit from a model file.

    Parameters
    ----------
    path : str or path
        A file that `Fit.save` or ``mintorus fit -o`` wrote, in this or any earlier version.

    Returns
    -------
    Fit
        With its samples, and without a certificate.

    Raises
    ------
    InputError
        If the file is no model file, or was damaged or edited.
    """
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"Give the path of a model file, not {path!r}.")
    return Fit(**read_model(path, READERS))


def load_without_error_bars(path: FilePath) -> Fit:
    """As `load`, in half the time for a process that has yet to import SciPy."""
    return Fit(**read_model(path, READERS, error_bars=False))
