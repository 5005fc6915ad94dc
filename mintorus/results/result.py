"""What a solve found out, whatever the problem."""

from dataclasses import dataclass
from typing import Any, Literal

Status = Literal["optimal", "feasible", "inaccurate", "stopped", "constructed", "local"]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Result:
    """The verified outcome of a solve.

    Attributes
    ----------
    status : str
        ``"optimal"``: the constraints hold, and a proven bound closes the gap to the tolerance.
        ``"feasible"``: the constraints hold, and no such proof was found.
        ``"inaccurate"``: the tolerance was missed.
        ``"stopped"``: the solver reached a limit of time or iterations.
        ``"constructed"``: given by a formula, with nothing minimised.
        ``"local"``: the best that a search of a problem that is not convex found.
    objective : float or None
        The objective's value, recomputed from the answer.
    lower_bound : float or None
        Proven: no feasible point has a better objective.
    grid_violation : float or None
        A bound on how far inequalities that were stated on a grid are broken between its nodes.
    solver, solver_reason : str or None
        The solver that ran, and why.
    verification_seconds : float
        The time that it took to verify a general solver's answer, which is no part of its own.
    notes : tuple of str
        Remarks for the user.
    """

    status: Status
    objective: float | None = None
    lower_bound: float | None = None
    grid_violation: float | None = None
    solver: str | None = None
    solver_reason: str | None = None
    verification_seconds: float = 0.0
    notes: tuple[str, ...] = ()

    @property
    def optimal(self) -> bool:
        """Whether the answer is proved to be within the tolerance of the best."""
        return self.status == "optimal"

    @property
    def failed(self) -> bool:
        """Whether the solver missed its tolerance or stopped at a limit."""
        return self.status in ("inaccurate", "stopped")

    def summary(self) -> dict[str, Any]:
        """What ``print(result)`` says, as plain JSON values."""
        names = ("status", "objective", "lower_bound", "grid_violation", "solver", "solver_reason")
        return {name: getattr(self, name) for name in names} | {"notes": list(self.notes)}

    def __repr__(self) -> str:
        facts = [
            ("status", self.status),
            ("objective", self.objective),
            ("proven bound", self.lower_bound),
            ("between nodes", self.grid_violation),
            ("solver", self.solver and f"{self.solver} ({self.solver_reason})"),
            *(("note", note) for note in self.notes),
        ]
        shown = [(k, f"{v:.7g}" if isinstance(v, float) else v) for k, v in facts if v is not None]
        return "\n".join(f"{label:<16}{text}" for label, text in shown)
