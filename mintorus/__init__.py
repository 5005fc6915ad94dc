"""Fit periodic functions from scattered samples, and prove how wrong the fit can be.

The public names are listed in __init__.pyi. Each is imported on first use, so that loading a model
and predicting never import CVXPY.
"""

import lazy_loader

__version__ = "0.2.0"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
