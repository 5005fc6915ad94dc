"""--slice and --mean: the options that pick part of a fit with several inputs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

from mintorus.cli.options import OptionGroup, option
from mintorus.cli.output import tell
from mintorus.errors import InputError

if TYPE_CHECKING:
    from mintorus.results.fit import Fit
    from mintorus.results.section import Section
    from mintorus.torus.domain import Domain


@dataclass(frozen=True)
class SectionOptions(OptionGroup):
    slice: Annotated[list[str] | None, option("NAME=X", "Hold this input at this value.")] = None
    mean: Annotated[list[str] | None, option("NAME", "Average over this input.")] = None

    def fixed(self, domain: "Domain") -> dict[str, Any]:
        """The value of each input that is held. Dates are read as in a table."""
        from mintorus.files.points import read_points, typed_points
        from mintorus.torus.domain import Domain

        values: dict[str, Any] = {}
        for typed, _, value in (each.rpartition("=") for each in self.slice or ()):
            if not typed or (name := input_named(typed, domain)) in values:
                raise InputError("Hold each input once, as in `slice=psi=60`.")
            line = Domain((domain.inputs[domain.axis(name)],))
            values[name] = read_points(
                typed_points([value], line, "`slice`"), [0], line, None
            ).item()
        return values

    def of(self, fit: "Fit") -> "Section":
        from mintorus.results.section import Section

        domain = fit.samples.domain
        domain.require_unwound("This command")
        if rest := beyond_the_polynomial(fit, domain.names):
            tell(f"note: {rest}")
        return Section(fit, self.fixed(domain), [input_named(n, domain) for n in self.mean or ()])


def beyond_the_polynomial(fit: "Fit", names: Sequence[str]) -> str | None:
    """What parts a fit's polynomial from the fit, where its inputs have these `names`."""
    if fit.beside is None:
        return None
    samples, turns = fit.samples, fit.beside.turns
    parts = ["Its trend is left out."] if fit.trend else []
    if samples.side:
        kinds = [("covariates", samples.side.names), ("offsets", samples.side.labels)]
        parts.append(f"The {' and '.join(kind for kind, has in kinds if has)} stand at their mean.")
    if period := samples.value_period:
        ramps = [
            f"add {count * period:.10g} * {names[j]} / {entry.period:.10g}"
            for j, entry in enumerate(samples.domain.inputs)
            if turns is not None and (count := turns[j])
        ]
        parts.append(f"For the value itself, {', '.join([*ramps, 'wrap'])} at {period:.10g}.")
    return " ".join(["This describes the fit's periodic part alone.", *parts])


def input_named(typed: str, domain: "Domain") -> str:
    """An input by its name, as a column is found: case and a unit in brackets may be left out."""
    from mintorus.files.table import matching

    if len(found := matching(typed.strip(), domain.names)) != 1:
        raise InputError(
            f"{typed!r} is not one of the inputs {', '.join(map(repr, domain.names))}."
        )
    return domain.names[found[0]]
