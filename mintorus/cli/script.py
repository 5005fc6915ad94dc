"""A user's own problem, from a Python file that defines `problem`."""

import runpy
import sys
import traceback
from contextlib import redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mintorus.cli.options import AssumedWithFit, DataOptions, EstimatorOptions
from mintorus.errors import InputError

if TYPE_CHECKING:
    import cvxpy as cp

SOLVER_SETTINGS = {"solver", "tol", "time_limit"}
MOST_SHOWN = 12  # entries of an ordinary variable


def is_script(file: str | Path) -> bool:
    return Path(file).suffix.lower() == ".py"


@dataclass(frozen=True)
class Script:
    """The file, the keywords for `mt.solve`, and values for the problem's named Parameters."""

    path: Path
    settings: dict[str, Any]
    parameters: dict[str, Any]

    @classmethod
    def of(
        cls, file: str | Path, method: EstimatorOptions, data: DataOptions, assumed: AssumedWithFit
    ) -> "Script":
        if not (path := Path(file)).is_file():
            raise InputError(f"There is no file {path}.")
        for name in data.keywords():
            raise InputError(f"{path.name} reads its own data, and would ignore `{name}`.")
        given = method.keywords()
        settings = {name: given.pop(name) for name in SOLVER_SETTINGS & given.keys()}
        return cls(path, settings | {"assume": assumed.keywords() or None}, given)

    def problem(self) -> "cp.Problem":
        """Run the file. What it prints goes to standard error, so that --json stays JSON."""
        import cvxpy as cp

        problem = self._run().get("problem")
        if not isinstance(problem, cp.Problem):
            raise InputError(f"{self.path.name} must define problem = cp.Problem(...).")
        named = {each.name(): each for each in problem.parameters()}
        for name, value in self.parameters.items():
            if name not in named:
                raise InputError(
                    f"{self.path.name} states its own problem, which has no Parameter named "
                    f"{name!r} to take the setting `{name}`."
                )
            try:
                named[name].value = value
            except (TypeError, ValueError) as error:
                raise InputError(f"The Parameter {name} cannot be {value!r}: {error}") from error
        return problem

    def _run(self) -> dict[str, Any]:
        sys.path.insert(0, folder := str(self.path.resolve().parent))
        try:
            with redirect_stdout(sys.stderr):
                return runpy.run_path(str(self.path))
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            lines = [f", line {f.lineno}" for f in frames if f.filename == str(self.path)]
            where = self.path.name + "".join(lines[-1:])
            raise InputError(f"{where}: {type(error).__name__}: {error}") from error
        finally:
            sys.path.remove(folder)


def ordinary_values(problem: "cp.Problem") -> dict[str, Any]:
    """The values of the problem's small, real variables that are no polynomials, by name."""
    from mintorus.modelling.expressions import Coefficients

    return {
        each.name(): each.value.tolist()
        for each in problem.variables()
        if each.size <= MOST_SHOWN and each.is_real() and not isinstance(each, Coefficients)
    }
