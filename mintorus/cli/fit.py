"""mintorus fit"""

from dataclasses import replace

from mintorus.cli.groups import GroupBy, Jobs, read_selection, run_groups
from mintorus.cli.job import describe, run_problem, with_options
from mintorus.cli.options import (
    AsJson,
    AssumedWithFit,
    DataFile,
    DataOptions,
    EstimatorOptions,
    ModelOutput,
    Plot,
)
from mintorus.cli.period import Search, as_read, with_stand_in


def fit(
    file: DataFile,
    data: DataOptions,
    method: EstimatorOptions,
    assumed: AssumedWithFit,
    between: Search = None,
    group_by: GroupBy = None,
    jobs: Jobs = None,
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
      mintorus fit star.csv --period 0.107506 --x t --y mag --sigma magerr
      mintorus fit survey.csv --between 0.2,1.2 --sigma magerr --group-by star
      mintorus fit tides.xlsx --period 12.4206012h,12h --x time --y level
      mintorus fit polar.dat --period 360 --x alpha --y cl,cd,cm -o models
      mintorus fit scans.csv --period 360 --group-by molecule -o models
    """
    from mintorus.files.problem import Problem

    problem = with_options(Problem(file), data, method, assumed)
    if between is not None:
        problem = replace(problem, reading=with_stand_in(problem.reading, between))
    selection = read_selection(problem, group_by, jobs, one_fit={"plot": plot})
    if between is not None:
        problem = problem.with_settings(between=as_read(between, selection.domain))
    if selection.several:
        run_groups(problem, selection, jobs, output, as_json, describe)
    else:
        run_problem(problem, output, plot, as_json, selection.whole())
