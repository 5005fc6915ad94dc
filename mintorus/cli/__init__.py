"""The command line.

A command is a function whose signature states its options. Its module imports the rest of the
package inside the function, so that --help loads nothing else.
"""

import atexit
import gc
from collections.abc import Sequence
from pkgutil import resolve_name
from typing import Annotated

import typer

from mintorus import __version__
from mintorus.cli.running import add_command, reporting_failed_writes

OBJECTS_BETWEEN_COLLECTIONS = 50_000
COMMANDS = (
    "fit:fit",
    "period:period",
    "predict:predict",
    "certify:certify",
    "plot:plot",
    "suggest:suggest",
    "series:series",
    "calculus:coefficients",
    "calculus:extrema",
    "calculus:roots",
    "lookup:lookup",
    "solve:solve",
    "compare:compare",
    "network:network",
    "sweep:sweep",
    "lists:estimators",
    "lists:solvers",
)


def _print_version(wanted: bool) -> None:
    if wanted:
        print("mintorus", __version__)
        raise typer.Exit


def _overview(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    """Fit periodic functions from scattered samples, and prove how wrong the fit can be.

    \b
    Examples:
      mintorus fit scan.csv --period 360 -o model.json --plot fit.png
      mintorus predict model.json points.csv --interval
      mintorus certify model.json --slope 0.3 --noise 0.01

    The exit status is 0 when done, 1 if a check or a solve failed, and 2 for bad input.
    """


def main(arguments: Sequence[str] | None = None) -> None:
    if arguments is None:  # The process is ours. Searching imports for cycles costs a fifth of it.
        gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
        atexit.register(gc.freeze)
    app = typer.Typer(
        callback=_overview,
        add_completion=False,
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    for command in COMMANDS:
        add_command(app, resolve_name(f"mintorus.cli.{command}"))
    with reporting_failed_writes():
        app(arguments, prog_name="mintorus")
