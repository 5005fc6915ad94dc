"""How well the data see a space: the default for least squares, and what they miss of another."""

import numpy as np
from scipy.linalg import eigh, eigvalsh
from scipy.linalg.lapack import dpotrf

from mintorus.estimators.recovery.misfit import units
from mintorus.runtime.arrays import Floats
from mintorus.runtime.limits import require_memory, require_within
from mintorus.torus.frequencies import Space, Symmetry
from mintorus.torus.samples import Samples
from mintorus.torus.stacked import measurements

# The default space has at most half as many coefficients as there are data, and this many. Its
# design matrix has at most this condition number, so that gaps in the data do not blow it up.
MOST_DEFAULT_COEFFICIENTS = 500
DEFAULT_CONDITION = 10
DEGREE_STEP = 1.15

# A polynomial that is a millionth of its size at the samples is unseen: rounding their positions
# could do that. Its eigenvalue is the square, which is still above the normal matrix's own error.
UNSEEN = 1e-12
MOST_UNDETERMINED = 3000  # coefficients; all the eigenvectors then take about ten seconds


def stable_degree(samples: Samples, symmetry: Symmetry) -> int:
    """The last of a rising sequence of degrees to keep within the limits of the default space."""
    most = min(len(units(samples)) / 2, MOST_DEFAULT_COEFFICIENTS)
    degree = 1 + (symmetry == "odd")
    while True:
        higher = max(degree + 1, int(DEGREE_STEP * degree))
        space = Space.of(samples.domain, higher, symmetry=symmetry)
        if space.size > most:
            return degree
        matrix = _normal_matrix(samples, space)
        lengths = np.sqrt(np.maximum(matrix.diagonal(), UNSEEN**0.5 * len(samples)))
        squares = eigvalsh(matrix / np.outer(lengths, lengths))
        if squares[-1] > DEFAULT_CONDITION**2 * squares[0]:
            return degree
        degree = higher


def unseen(samples: Samples, space: Space) -> Floats:
    """Orthonormal rows that span the coefficients of the polynomials that the data take for 0."""
    remedy = "Lower `degree`, or use `estimator=penalized`."
    if space.size <= len(units(samples)):
        require_memory(32 * space.size**2, "least squares", remedy)
    else:
        require_within(space.size, MOST_UNDETERMINED, "coefficients for so few data", remedy)
    matrix = _normal_matrix(samples, space)
    floor = UNSEEN * max(matrix.diagonal().max(), len(samples))
    if dpotrf(matrix - floor * np.eye(space.size))[1] == 0:  # the usual case, decided quickly
        return np.zeros((0, space.size))
    require_within(space.size, MOST_UNDETERMINED, "coefficients for data with such gaps", remedy)
    squares, vectors = eigh(matrix, driver="evd")
    return vectors[:, squares <= floor].T


def _normal_matrix(samples: Samples, space: Space) -> Floats:
    """It leaves out `sigma`, since an uncertain sample still sees."""
    normal = measurements(samples, space)[0].gram(units(samples) ** -2)
    return normal.symmetric()
