"""--from and --to: the options that pick a stretch of a model's one input."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

from mintorus.cli.options import OptionGroup, Text, option
from mintorus.errors import InputError

if TYPE_CHECKING:
    from mintorus.files.table import Table
    from mintorus.results.fit import Fit

END_SLACK = 1e-6  # of a step: the last point counts if only rounding puts it past the end
MINUTE = 60.0  # A shorter stretch, or step, shows its milliseconds.


@dataclass(frozen=True)
class StretchOptions(OptionGroup):
    first: Annotated[Text, option("X", "The start of a stretch, such as a date.", "--from")] = None
    last: Annotated[Text, option("X", "Its end.", "--to")] = None

    def __bool__(self) -> bool:
        return bool(self.keywords())

    def table(self, fit: "Fit") -> "Table":
        from mintorus.files.points import typed_points

        domain = fit.samples.domain
        if self.first is None or self.last is None:
            raise InputError("Give both --from and --to.")
        if len(domain.names) > 1:
            raise InputError(
                f"--from and --to need a model in one input, and this has {len(domain.names)}."
            )
        return typed_points([self.first, self.last], domain, "--from and --to")

    def of(self, fit: "Fit", date_format: Text = None) -> tuple[float, float]:
        """The two ends, as numbers in the input's unit."""
        from mintorus.files.points import points_for

        low, high = points_for(fit, self.table(fit), [0], date_format)[:, 0].tolist()
        if not low < high:
            raise InputError(f"--to must come after --from, and {self.last} does not.")
        return low, high

    def stepped(self, fit: "Fit", step: Text, date_format: Text) -> Any:
        """Points from the first end, a `step` apart, in the input's unit."""
        import numpy as np

        from mintorus.runtime.limits import MAX_ROWS, require_within
        from mintorus.torus.dates import convert

        ends, entry = np.array(self.of(fit, date_format)), fit.samples.domain.columns[0]
        length, unit = _read_step(step)
        if unit and not entry.time_unit:
            raise InputError(f"{entry.name!r} holds plain numbers, so `step` must be one too.")
        low, high = convert(ends, entry.time_unit, unit)
        count = (high - low) / length + END_SLACK
        require_within(count, MAX_ROWS, "points", "Take a longer `step`.")
        points = convert(low + length * np.arange(int(count) + 1), unit, entry.time_unit)
        return points.clip(*ends)

    def shown(self, fit: "Fit", x: Any, date_format: Text = None) -> Any:
        """Points as the ends were typed: as numbers, or as dates."""
        import numpy as np

        from mintorus.files.cells import is_clock
        from mintorus.torus.dates import SECONDS, as_dates

        unit, table = fit.samples.domain.columns[0].time_unit, self.table(fit)
        if not unit or not table.holds_times(0, date_format) or is_clock(self.first or ""):
            return x
        spacing = np.diff(x).min(initial=np.inf) * SECONDS[unit]
        tick = np.timedelta64(1_000 if spacing < MINUTE else 1_000_000, "us")
        start = np.datetime64(0, "us")
        dates = start + (as_dates(x, unit) - start + tick // 2) // tick * tick
        # The coarsest of these that loses nothing.
        kind: Any = next(
            k for k in ("D", "m", "s", "ms") if (dates.astype(f"M8[{k}]") == dates).all()
        )
        return [text.replace("T", " ") for text in np.datetime_as_string(dates, kind).tolist()]


def _read_step(step: Text) -> tuple[float, str | None]:
    """A step is written as a period is."""
    from mintorus.torus.inputs import Input

    try:
        read = Input.of("step", step)
    except InputError:
        read = Input("step")
    if read.period is None:
        raise InputError("Give a `step` above 0: a number, or a time such as 10min, 1h or 1mo.")
    return read.period, read.time_unit
