"""mintorus fit"""

from typing import Annotated

from mintorus.cli.groups import run_groups
from mintorus.cli.job import run_problem, with_options
from mintorus.cli.options import (
    AsJson,
    Assumed,
    DataFile,
    DataOptions,
    EstimatorOptions,
    ModelOutput,
    Plot,
    Text,
    option,
)
from mintorus.errors import InputError


def fit(
    file: DataFile,
    data: DataOptions,
    method: EstimatorOptions,
    assumed: Assumed,
    group_by: Annotated[
        Text, option("COLUMN", "One fit for each label in this column; -o is then a folder.")
    ] = None,
    jobs: Annotated[int | None, option("N", "Workers for --group-by. Default: chosen.")] = None,
    output: ModelOutput = None,
    plot: Plot = None,
    as_json: AsJson = False,
) -> None:
    """Fit a periodic function to a table of samples.

    The inputs come first and the value last, unless --x and --y name them. With --noise and a
    bound on the function, such as --slope, the fit is certified too.

    \b
    Examples:
      mintorus fit scan.csv --period 360 -o model.json --plot fit.png
      mintorus fit scan2d.csv --period 360,360 --estimator regularized --degree 16
      mintorus fit star.csv --period 0.1075 --x t --y mag --sigma magerr
      mintorus fit tides.xlsx --period 12.42h --x time --y level
      mintorus fit scans.csv --period 360 --group-by molecule -o models
    """
    from mintorus.files.problem import Problem

    problem = with_options(Problem(file), data, method, assumed)
    if group_by is None:
        if jobs is not None:
            raise InputError("`jobs` has no use without `group_by`.")
        run_problem(problem, output, plot, as_json)
    elif plot:
        raise InputError("`plot` draws one fit. Save the groups' models, and draw any with plot.")
    else:
        run_groups(problem, group_by, jobs, output, as_json)
