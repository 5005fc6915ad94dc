"""mintorus solve"""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit

from mintorus.cli.job import (
    check_picture,
    describe,
    has_failed,
    run_problem,
    save_and_draw,
    with_options,
)
from mintorus.cli.options import (
    AsJson,
    AssumedWithFit,
    DataOptions,
    EstimatorOptions,
    ModelOutput,
    Plot,
)
from mintorus.cli.output import aligned, show
from mintorus.cli.running import FAILED
from mintorus.cli.script import Script, is_script, ordinary_values
from mintorus.errors import InputError
from mintorus.runtime.disk import check_output


def solve(
    file: Annotated[Path, Argument(metavar="PROBLEM", help="A problem file: .toml, or .py.")],
    method: EstimatorOptions,
    assumed: AssumedWithFit,
    data: DataOptions,
    output: ModelOutput = None,
    plot: Plot = None,
    as_json: AsJson = False,
) -> None:
    """Solve a problem file.

    A TOML file names the data, an estimator and what to certify, and an option takes the place of
    the same setting there. A Python file is run, and must define `problem`, a CVXPY problem;
    --set gives values to its named Parameters.

    \b
    Examples:
      mintorus solve problems/butane.toml
      mintorus solve problems/example_3_1.toml --solver ecos --degree 32
      mintorus solve problems/robust_fit.py --solver scs --set weight=0.01
    """
    if is_script(file):
        return _solve_script(Script.of(file, method, data, assumed), output, plot, as_json)
    from mintorus.files.problem import read_problem

    problem = replace(read_problem(file), compare={})
    return run_problem(with_options(problem, data, method, assumed), output, plot, as_json)


def _solve_script(script: Script, output: Path | None, plot: Path | None, as_json: bool) -> None:
    from mintorus.factory import fitting
    from mintorus.modelling.variable import fitted_variable

    check_output(output, script.path)
    check_picture(plot, output, script.path)
    problem = script.problem()
    if T := fitted_variable(problem):
        check_output(output, T.samples.source)
    elif output or plot:
        raise InputError("A model or a picture needs one TrigVariable that was made with samples.")
    result = fitting.solve(problem, **script.settings)
    if T:
        save_and_draw(result, output, plot)
        text, record = describe(result, solver_first=True)
    else:
        text, record = str(result), result.summary()
    if values := ordinary_values(problem):
        text += "\n\n" + aligned([{"variable": name, "value": values[name]} for name in values])
    show(text, record | {"variables": values}, as_json)
    if has_failed(result) if T else result.failed:
        raise Exit(FAILED)
