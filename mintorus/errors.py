"""Every error that a user can cause, and the package's warning.

A message says what is wrong, where, and what to do. It writes a setting in backticks, as
`noise=0.4`, and the command line shows that as --noise 0.4.
"""


class MintorusError(Exception):
    """The base of all the package's errors."""


class InputError(MintorusError, ValueError):
    """Data, a file or a setting cannot be used as given."""


class LimitError(InputError):
    """The job is past a stated size limit."""


class AssumptionError(InputError):
    """The samples refute what was assumed about the function."""


class SolverError(MintorusError):
    """A solver gave no usable answer."""


class InfeasibleError(SolverError):
    """No polynomial meets the constraints."""


class DegreeError(InfeasibleError, InputError):
    """The polynomials of this degree cannot pass through the data."""


class UnboundedError(SolverError):
    """The objective has no minimum."""


class CheckError(MintorusError, AssertionError):
    """A known function breaks a certified bound."""


class MintorusWarning(UserWarning):
    """A result was returned, but is not what was asked for, such as a fit that is not optimal."""
