"""mintorus solve"""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument

from mintorus.cli.job import run_problem, with_options
from mintorus.cli.options import (
    AsJson,
    AssumedWithFit,
    DataOptions,
    EstimatorOptions,
    ModelOutput,
    Plot,
)


def solve(
    file: Annotated[Path, Argument(metavar="PROBLEM", help="A problem file, in TOML.")],
    method: EstimatorOptions,
    assumed: AssumedWithFit,
    data: DataOptions,
    output: ModelOutput = None,
    plot: Plot = None,
    as_json: AsJson = False,
) -> None:
    """Fit and certify as a problem file says.

    An option takes the place of the same setting in the file.

    \b
    Examples:
      mintorus solve problems/butane.toml
      mintorus solve problems/example_3_1.toml --solver ecos --degree 32
    """
    from mintorus.files.problem import read_problem

    problem = replace(read_problem(file), compare={})
    run_problem(with_options(problem, data, method, assumed), output, plot, as_json)
