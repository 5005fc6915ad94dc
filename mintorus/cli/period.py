"""mintorus period, and the reading of a table whose period is still to be found."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any

from mintorus.cli.job import check_picture
from mintorus.cli.options import AsJson, DataFile, DataOptions, Plot, option, typed
from mintorus.cli.output import show
from mintorus.errors import InputError
from mintorus.runtime import progress

if TYPE_CHECKING:
    from mintorus.files.samples import Reading
    from mintorus.torus.domain import Domain

Search = Annotated[Any, typed("A,B", "Find the period in this range: 0.2,1.2 or 5h,30h.")]


def period(
    file: DataFile,
    between: Search,
    data: DataOptions,
    count: Annotated[int, option("N", "How many independent periods. Default: 1.")] = 1,
    plot: Plot = None,
    as_json: AsJson = False,
) -> None:
    """Find the period of a record, with its error, its rivals and a false-alarm probability.

    The time comes first and the value last, unless --x and --y name them. The labels of --offsets
    are bands, which share the period but need not share the shape.

    \b
    Examples:
      mintorus period star.csv --between 0.2,1.2 --x t --y mag --sigma magerr --plot period.png
      mintorus period star.csv --between 0.2,50 --offsets band --count 2
      mintorus period logger.csv --between 5h,30h
    """
    from mintorus.factory.periods import find_period
    from mintorus.files.samples import Reading

    reading = with_stand_in(Reading(**data.keywords()), between)
    check_picture(plot, file)
    progress.report("reading")
    samples = reading.samples(file)
    found = find_period(samples, between=as_read(between, samples.domain), count=count)
    if plot:
        progress.report("drawing")
        found.plot(plot)
    show(found, found.summary(), as_json)


def with_stand_in(reading: "Reading", between: Any) -> "Reading":
    """The reading with the range's shorter end as its period, so that units follow the same rules.

    An end with no unit is read as days, which changes no number and lets `as_read` see any dates.
    """
    from mintorus.factory.periods import Between

    if reading.period is not None or reading.period_from is not None:
        raise InputError("Give either `period` or `between`: a stated period is never changed.")
    shortest, _, unit = Between.of(between)
    time_unit = reading.time_unit if unit else "d"
    return replace(reading, period=f"{shortest!r}{unit or 'd'}", time_unit=time_unit)


def as_read(between: Any, domain: "Domain") -> Any:
    """The range in the unit of the column, for a table that was read `with_stand_in`."""
    from mintorus.factory.periods import Between

    ends, entry = Between.of(between), domain.inputs[0]
    ends.require_unit(holds_times=entry.time_unit is not None)
    assert entry.period
    factor = entry.period / ends.shortest
    return between if entry.time_unit else (entry.period, ends.longest * factor)
