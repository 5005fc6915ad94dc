"""The operator that measures all the data."""

import numpy as np

from mintorus.linalg.operators import Operator, Stacked
from mintorus.runtime.arrays import Floats
from mintorus.torus.evaluation import Evaluation
from mintorus.torus.frequencies import Space
from mintorus.torus.samples import Samples
from mintorus.torus.transforms import Points


def measurements(samples: Samples, space: Space) -> tuple[Operator, Floats]:
    """The functionals l_j on `space`, and the data w_j: the values, then the observations."""
    values = Evaluation(space, Points(samples.angles))
    if not samples.observations:
        return values, samples.y
    others = [each.operator(samples.domain, space) for each in samples.observations]
    data = np.concatenate([samples.y, *(each.values for each in samples.observations)])
    return Stacked([values, *others]), data
