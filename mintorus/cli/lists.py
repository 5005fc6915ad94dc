"""mintorus solvers and mintorus estimators"""

from textwrap import fill

from mintorus.cli.options import AsJson
from mintorus.cli.output import aligned, show


def solvers(as_json: AsJson = False) -> None:
    """List the solvers, and the settings that each takes.

    \b
    Example:
      mintorus solvers --json
    """
    from mintorus.solvers.general.table import describe_solvers

    records = describe_solvers()
    show(aligned(records), {"solvers": records}, as_json)


def estimators(as_json: AsJson = False) -> None:
    """List the estimators, and the settings that each takes.

    Give a setting by its own option where fit has one, and else with --set NAME=VALUE.

    \b
    Example:
      mintorus estimators --json
    """
    from mintorus.factory.estimators import ESTIMATORS

    records, lines = [], []
    for name, estimator in ESTIMATORS.items():
        defaults = {
            key: None if option.default is option.empty else option.default
            for key, option in estimator.options.items()
        }
        records.append({"name": name, "about": estimator.about, "settings": defaults})
        listed = ", ".join(k if v is None else f"{k}={v}" for k, v in defaults.items())
        lines.append(f"{name:<17}{estimator.about}")
        lines.append(fill(listed, 100, initial_indent=" " * 19, subsequent_indent=" " * 19))
    show("\n".join(lines), {"estimators": records}, as_json)
